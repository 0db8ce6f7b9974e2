package kcpclient

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadKubeconfig follows kubectl's rules if file is empty. flag is how the user gives another.
func LoadKubeconfig(file, flag string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing, rules.MigrationRules = file, false, nil
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	cfg, err := loader.ClientConfig()
	// In a Pod, client-go takes a file that says nothing for the Pod's own cluster.
	if raw, _ := loader.RawConfig(); err == nil && file != "" && raw.CurrentContext == "" {
		err = clientcmd.ErrEmptyConfig
	}
	switch {
	case err == nil:
		return cfg, nil
	case errors.Is(err, fs.ErrNotExist) && !clientcmd.IsConfigurationInvalid(err):
		return nil, fmt.Errorf("the kubeconfig %s does not exist; give the right path with %s", files, flag)
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("found no kubeconfig with a current context in %s; give one with %s", files, flag)
	}
	// The parser's own words can quote the file, and so a token in it.
	cause, _, _ := strings.Cut(strings.Join(strings.Fields(err.Error()), " "), " of type ")
	return nil, fmt.Errorf("the kubeconfig %s is broken: %s; mend it, or give another with %s", files, cause, flag)
}
