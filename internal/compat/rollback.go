package compat

import (
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
)

// OnlyAdds reports whether a published schema only adds to a program's own, so that the program can run on
// it. That is the case after the program was rolled back. breaks are those of a move from published to own.
func OnlyAdds(published, own *apisv1alpha1.APIResourceSchemaSpec, breaks []Break) (bool, error) {
	if len(breaks) == 0 || LacksConversion(published, own) {
		return false, nil
	}
	reverse, err := Compare(own, published)
	if err != nil {
		return false, err
	}

	// New fields often come with new rules. Those count as part of the addition, provided that the published
	// schema adds more than rules.
	addsFieldsAndRules := slices.ContainsFunc(breaks, isStructural) && !slices.ContainsFunc(reverse, isStructural)
	return len(reverse) == 0 || addsFieldsAndRules, nil
}

// LacksConversion reports whether a published schema needs a conversion webhook that a program with the
// schema own cannot serve. kcp could then not read the objects that are stored in another version.
func LacksConversion(published, own *apisv1alpha1.APIResourceSchemaSpec) bool {
	if !HasWebhook(published) {
		return false
	}
	isUnknown := func(version apisv1alpha1.APIResourceVersion) bool { return !HasVersion(own, version.Name) }
	return !HasWebhook(own) || slices.ContainsFunc(published.Versions, isUnknown)
}

// isStructural reports whether a change is certain, and is more than a rule across fields or items.
func isStructural(b Break) bool {
	return !b.Unsure && b.Code != codeRule && b.Code != codeListKeys
}
