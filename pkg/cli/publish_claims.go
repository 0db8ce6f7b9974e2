package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// parseClaim parses the value of --claim, which is RESOURCE[.GROUP][@PATH:EXPORT][=VERB,...]. Package
// publish validates the verbs and the export.
func parseClaim(text string) (publish.Claim, error) {
	target, verbs, hasVerbs := strings.Cut(text, "=")
	name, from, hasExport := strings.Cut(target, "@")
	resource := schema.ParseGroupResource(name)

	claim := publish.Claim{Group: resource.Group, Resource: resource.Resource, From: from}
	if hasVerbs {
		claim.Verbs = strings.FieldsFunc(verbs, func(r rune) bool { return r == ',' || r == ' ' })
	}

	// An empty list after "=" must not be taken to mean all verbs.
	emptyVerbs := hasVerbs && len(claim.Verbs) == 0
	emptyExport := hasExport && from == ""
	if emptyVerbs || emptyExport || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return publish.Claim{}, fmt.Errorf("--claim %q is not RESOURCE[.GROUP][@PATH:EXPORT][=VERB,...], "+
			"such as secrets or roles.rbac.authorization.k8s.io=get,list", text)
	}
	return claim, nil
}

// readClaimsFile reads the file of --claims-file, if there is one.
func readClaimsFile(name string) ([]publish.Claim, error) {
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path given to --claims-file", err)
	}
	defer file.Close()

	var claims []publish.Claim
	err = manifest.Documents(name, file, func(source string, content any) error {
		found, err := claimsInDocument(content)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		claims = append(claims, found...)
		return nil
	})
	return claims, err
}

// claimsInDocument reads a list of claims. The list can be under the key permissionClaims, as in an APIExport.
func claimsInDocument(content any) ([]publish.Claim, error) {
	fields, _ := content.(map[string]any)
	if len(fields) == 1 && fields["permissionClaims"] != nil {
		content = fields["permissionClaims"]
	}
	items, ok := content.([]any)
	if !ok {
		return nil, errors.New("not a list of claims; start each with \"- resource: \"")
	}

	var claims []publish.Claim
	for i, item := range items {
		var entry struct {
			publish.Claim
			// All is accepted and ignored, so that claims can be copied from an APIExport of v1alpha1.
			All bool `json:"all"`
		}
		if err := manifest.Convert(item, &entry); err != nil {
			return nil, fmt.Errorf("claim %d: %w; the keys are group, resource, verbs, defaultSelector, from and identityHash", i+1, err)
		}
		claims = append(claims, entry.Claim)
	}
	return claims, nil
}
