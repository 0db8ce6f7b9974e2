package publish

import (
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bindery-kcp/bindery/internal/compat"
)

// Compare checks a change from older to newer CRDs as Apply would, but without a server. It returns
// [ErrBreaking] for a change that is not accepted, and [ErrVersionInUse] if the storage version is dropped. The Result
// has only Breaks, whose objects are not counted, and Warnings. Of the options, AllowBreaking and Accept apply.
func (o Options) Compare(older, newer []*apiextensionsv1.CustomResourceDefinition) (Result, error) {
	oldSchemas, err := schemasOf(older)
	if err != nil {
		return Result{}, fmt.Errorf("the older CRDs: %w", err)
	}
	newSchemas, err := schemasOf(newer)
	if err != nil {
		return Result{}, err
	}

	var findings []compat.Finding
	var errStored error
	for _, old := range oldSchemas {
		resource := resourceOf(old)
		i := slices.IndexFunc(newSchemas, func(s *apisv1alpha1.APIResourceSchema) bool { return resourceOf(s) == resource })
		if i < 0 {
			findings = append(findings, removalOf(resource))
			continue
		}
		m := move{from: old, to: newSchemas[i]}
		breaks, err := compat.Compare(&m.from.Spec, &m.to.Spec)
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", resource, err)
		}
		findings = append(findings, compat.Fold(resource, breaks)...)

		// Whether objects are left in any other version, only the server knows.
		storage := compat.StorageVersion(&old.Spec)
		if errStored == nil && m.drops(storage) {
			errStored = versionInUse(m, []string{storage}, "NAME")
		}
	}

	result := Result{Breaks: o.uncounted(findings), Warnings: unsupportedFeatures(newer)}
	return result, firstError(errStored, refusal(result.Breaks))
}
