package cli

import (
	"fmt"
	"os"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// readClaims reads a list of claims in YAML or JSON, alone or under the key permissionClaims.
func readClaims(name string) (claims []publish.Claim, _ error) {
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path given to --claims-file", err)
	}
	defer file.Close()
	err = manifest.Documents(name, file, func(source string, content any) error {
		if fields, ok := content.(map[string]any); ok && len(fields) == 1 && fields["permissionClaims"] != nil {
			content = fields["permissionClaims"]
		}
		items, ok := content.([]any)
		if !ok {
			return fmt.Errorf("%s: not a list of claims; start each with \"- resource: \"", source)
		}
		for i, item := range items {
			var claim struct {
				publish.Claim
				// All is how an APIExport of v1alpha1 says what every Claim means.
				All bool `json:"all"`
			}
			if err := manifest.Convert(item, &claim); err != nil {
				return fmt.Errorf("%s: claim %d: %w; the keys are group, resource, verbs, from and identityHash", source, i+1, err)
			}
			claims = append(claims, claim.Claim)
		}
		return nil
	})
	return claims, err
}
