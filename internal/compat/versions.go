package compat

import (
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
)

// HasWebhook reports whether a webhook converts between a schema's versions.
func HasWebhook(spec *apisv1alpha1.APIResourceSchemaSpec) bool {
	return spec.Conversion != nil && spec.Conversion.Strategy == "Webhook"
}

// HasVersion reports whether a schema has a version, served or not.
func HasVersion(spec *apisv1alpha1.APIResourceSchemaSpec, name string) bool {
	_, found := findVersion(spec, name)
	return found
}

// Serves reports whether a schema serves a version.
func Serves(spec *apisv1alpha1.APIResourceSchemaSpec, name string) bool {
	version, _ := findVersion(spec, name)
	return version.Served
}

// StorageVersion returns the version in which a schema has objects written, or "" if it names none.
func StorageVersion(spec *apisv1alpha1.APIResourceSchemaSpec) string {
	for _, version := range spec.Versions {
		if version.Storage {
			return version.Name
		}
	}
	return ""
}

func findVersion(spec *apisv1alpha1.APIResourceSchemaSpec, name string) (apisv1alpha1.APIResourceVersion, bool) {
	i := slices.IndexFunc(spec.Versions, func(v apisv1alpha1.APIResourceVersion) bool { return v.Name == name })
	if i < 0 {
		return apisv1alpha1.APIResourceVersion{}, false
	}
	return spec.Versions[i], true
}

// versionLoss returns the break, if any, by which a version that is in use is lost in the new schema.
func versionLoss(old apisv1alpha1.APIResourceVersion, to *apisv1alpha1.APIResourceSchemaSpec) []Break {
	if !old.Served && !old.Storage {
		return nil
	}
	loss := Break{Version: old.Name, values: []string{old.Name}}
	switch {
	case !HasVersion(to, old.Name):
		loss.Code = "version"
		loss.Reason = "the version is removed"
	case old.Served && !Serves(to, old.Name):
		loss.Code = "served"
		loss.Reason = "the version is no longer served"
	default:
		return nil
	}
	return []Break{loss}
}

// successors returns the new versions whose schemas apply to the objects of an old version. The one of the
// same name comes first. Without a conversion webhook, stored objects also go unchanged into a new storage
// version, and into each version that is newly served.
func successors(old apisv1alpha1.APIResourceVersion, from, to *apisv1alpha1.APIResourceSchemaSpec) []apisv1alpha1.APIResourceVersion {
	var versions []apisv1alpha1.APIResourceVersion
	if same, found := findVersion(to, old.Name); found {
		versions = append(versions, same)
	}
	if !old.Storage || HasWebhook(to) {
		return versions
	}
	for _, next := range to.Versions {
		isNewlyServed := next.Served && !Serves(from, next.Name)
		if next.Name != old.Name && (next.Storage || isNewlyServed) {
			versions = append(versions, next)
		}
	}
	return versions
}

// UnstoredFields returns the fields of a served version that kcp drops from every write, because the storage
// version lacks them and no webhook converts them.
func UnstoredFields(spec *apisv1alpha1.APIResourceSchemaSpec, served apisv1alpha1.APIResourceVersion) ([]Path, error) {
	storage, found := findVersion(spec, StorageVersion(spec))
	if !found || served.Storage || !served.Served || HasWebhook(spec) {
		return nil, nil
	}
	breaks, err := compareVersions(served, storage)

	var fields []Path
	for _, b := range breaks {
		if b.Code == codeFieldRemoved {
			fields = append(fields, b.Path)
		}
	}
	return fields, err
}
