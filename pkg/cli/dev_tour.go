package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// printTour prints commands that can be pasted into a shell as they are, and pasted again.
func (a *app) printTour(s *sandbox) {
	kubeconfig := terminal.ShellWord(s.kubeconfig)
	steps := []string{"export KUBECONFIG=" + kubeconfig}
	if p := s.tenantCreator(); p != nil && p.Samples.Tour != "" {
		steps = append(steps, strings.TrimSpace(p.Samples.Tour))
	} else {
		steps[0] += "\nkubectl config use-context " + devTenants[0]
	}
	for _, p := range s.forTenants() {
		steps = append(steps, tourOf(p))
	}
	steps = append(steps, fmt.Sprintf("# See what the operator sees\n%s status --kubeconfig %s --workspace root:%s", terminal.ShellWord(ownPath()), kubeconfig, devProvider))
	a.printf("Ready: serving %s to root:%s. In another terminal, try:\n\n%s\n\nCtrl-C stops it. The data stays for the next start.",
		strings.Join(namesOf(s.providers), ", "), strings.Join(devTenants, " and root:"), strings.Join(steps, "\n\n"))
}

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

// ownPath runs this program from any folder.
func ownPath() string {
	if path, err := filepath.Abs(os.Args[0]); err == nil && strings.ContainsRune(os.Args[0], filepath.Separator) {
		return path
	}
	return os.Args[0]
}
