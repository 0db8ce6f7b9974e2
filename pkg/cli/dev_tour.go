package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// printTour prints commands for the user to try. They can be pasted into a shell unchanged, more than once.
func (a *app) printTour(env *devEnvironment) {
	kubeconfig := terminal.ShellWord(env.kubeconfig)

	// The first steps point kubectl at a tenant's workspace.
	useKubeconfig := "export KUBECONFIG=" + kubeconfig
	steps := []string{useKubeconfig + "\nkubectl config use-context " + devTenants[0]}
	if creator := env.tenantCreator(); creator != nil && creator.Samples.Tour != "" {
		steps = []string{useKubeconfig, strings.TrimSpace(creator.Samples.Tour)}
	}

	for _, p := range env.tenantProviders() {
		steps = append(steps, tourOf(p))
	}
	steps = append(steps, "# See the provider's view of its tenants\n{{program}} status --kubeconfig {{kubeconfig}} --workspace "+devProviderPath)
	placeholders := strings.NewReplacer("{{program}}", terminal.ShellWord(programPath()), "{{kubeconfig}}", kubeconfig)

	a.printf("Ready: serving %s to root:%s.\nThe console is at %s\nThe log is in %s\n\nIn another terminal, try:\n\n%s\n\n"+
		"Ctrl-C stops it. The data stays for the next start.",
		strings.Join(providerNames(env.providers), ", "),
		strings.Join(devTenants, " and root:"),
		env.consoleLink,
		filepath.Join(filepath.Dir(env.kubeconfig), devLogFile),
		placeholders.Replace(strings.Join(steps, "\n\n")))
}

// tourOf returns a provider's own tour, or else a command that lists its kinds.
func tourOf(p provider.Provider) string {
	if p.Samples.Tour != "" {
		return strings.TrimSpace(p.Samples.Tour)
	}
	resources := []string{"apibindings"}
	for _, export := range p.Exports {
		for _, crd := range export.CRDs {
			resources = append(resources, crd.Spec.Names.Plural)
		}
	}
	return "kubectl get " + strings.Join(resources, ",")
}

// programPath returns a command that runs this program from any working directory.
func programPath() string {
	program := os.Args[0]
	if !strings.ContainsRune(program, filepath.Separator) {
		return program // The shell has found it in PATH.
	}
	absolute, err := filepath.Abs(program)
	if err != nil {
		return program
	}
	return absolute
}
