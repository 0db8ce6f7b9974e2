package kcpclient

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadKubeconfig loads the current context of a kubeconfig. If file is empty, it follows kubectl's rules.
// Its errors tell the user to choose another file with flag, and never quote the file's content.
func LoadKubeconfig(file, flag string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = file
	rules.WarnIfAllMissing = false
	rules.MigrationRules = nil
	searched := strings.Join(rules.GetLoadingPrecedence(), ", ")

	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	cfg, err := loader.ClientConfig()
	if err != nil {
		return nil, explainKubeconfigError(err, searched, flag)
	}

	// In a Pod, client-go falls back to the Pod's own cluster if the file has no current context.
	// Somebody who names a file does not mean that.
	raw, _ := loader.RawConfig()
	if file != "" && raw.CurrentContext == "" {
		return nil, explainKubeconfigError(clientcmd.ErrEmptyConfig, searched, flag)
	}
	return cfg, nil
}

func explainKubeconfigError(err error, files, flag string) error {
	// An invalid kubeconfig can wrap ErrNotExist too, for a certificate file that it refers to.
	if errors.Is(err, fs.ErrNotExist) && !clientcmd.IsConfigurationInvalid(err) {
		return fmt.Errorf("the kubeconfig %s does not exist; give the right path with %s", files, flag)
	}
	if clientcmd.IsEmptyConfig(err) {
		return fmt.Errorf("found no kubeconfig with a current context in %s; give one with %s", files, flag)
	}

	// The rest of the parser's message can quote the file, and so a token in it.
	message := strings.Join(strings.Fields(err.Error()), " ")
	cause, _, _ := strings.Cut(message, " of type ")
	return fmt.Errorf("the kubeconfig %s is broken: %s; fix it, or give another with %s", files, cause, flag)
}
