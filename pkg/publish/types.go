package publish

import (
	"errors"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Export describes the APIExport to publish.
type Export struct {
	// Name is the name of the APIExport. It is required.
	Name string

	// CRDs define the kinds that a tenant gets by binding the export.
	CRDs []*apiextensionsv1.CustomResourceDefinition

	// Claims request access to other resources in the tenants' workspaces.
	Claims []Claim

	// Labels are added to the APIExport.
	Labels map[string]string

	// BindUsers and BindGroups are given the RBAC permission to bind the export. Apply never takes that
	// permission away. By default, only administrators can bind.
	BindUsers, BindGroups []string

	// MaximalPermissionPolicy makes the RBAC of the provider workspace an upper limit on what tenants' users may do with the
	// export's kinds. There, each user and group has the prefix "apis.kcp.io:binding:". Until you grant them something,
	// tenants can do nothing with those kinds. Apply never turns the policy off.
	MaximalPermissionPolicy bool

	// Publisher identifies the caller when several programs publish to one export. If a publisher leaves
	// out a resource that it published earlier, that resource is removed. Those of other publishers stay.
	// Defaults to "bindery".
	Publisher string
}

// Claim is a permission claim: it asks each tenant for access to all objects of one resource.
type Claim struct {
	// Group is the resource's API group. It is empty for the core group.
	Group string `json:"group,omitempty"`

	// Resource is the plural name, such as "secrets".
	Resource string `json:"resource"`

	// Verbs limit the access. A kcp without apis.kcp.io/v1alpha2 ignores them and grants all verbs, and
	// Apply then returns a warning. Defaults to all verbs.
	Verbs []string `json:"verbs,omitempty"`

	// DefaultSelector limits the claim to objects with these labels, unless a tenant chooses otherwise when it binds. A kcp
	// without apis.kcp.io/v1alpha2 ignores it, and Apply then returns a warning. If it is nil, the published one stays.
	DefaultSelector *metav1.LabelSelector `json:"defaultSelector,omitempty"`

	// IdentityHash identifies the export that offers the resource. Built-in resources have none. By default,
	// it is read from the export that From names, or else from an export that is defined in, or bound by, the
	// provider workspace.
	IdentityHash string `json:"identityHash,omitempty"`

	// From names the export that offers the resource, as PATH:EXPORT.
	From string `json:"from,omitempty"`
}

// Options change what Apply and Install do. The zero value is ready to use.
type Options struct {
	// DryRun makes every check and reports every step, but writes nothing.
	DryRun bool

	// AllowBreaking publishes changes that lose data or invalidate stored objects. It does not override
	// [ErrVersionInUse].
	AllowBreaking bool

	// Accept lists the IDs of breaking changes to publish. Any other is still refused. See [Break.ID].
	Accept []string

	// KeepNewer lets a program start after it was rolled back to an older version. Instead of refusing the
	// change, Apply keeps the published fields, resources and verbs that the Export lacks. It does not keep a schema
	// whose conversion webhook has versions that the given one lacks, or anything whose removal is in Accept.
	KeepNewer bool

	// PruneClaims removes the claims that the same publisher made earlier and no longer makes.
	PruneClaims bool

	// NewIdentity recreates a deleted export even though its identity Secret is lost. Everything that
	// tenants stored under the old identity becomes unreachable.
	NewIdentity bool

	// Wait is how long Apply waits for the tenants to get the new schemas. If it is negative, Apply does
	// not wait. Defaults to 5 minutes.
	Wait time.Duration
}

// Result describes what Apply did, or what it would do in a dry run.
type Result struct {
	// Changed is false if everything was up to date already.
	Changed bool

	// Steps describes each change in one line.
	Steps []string

	// Schemas holds the name of the APIResourceSchema for each CRD.
	Schemas []string

	// Breaks lists the changes that lose data or invalidate stored objects.
	Breaks []Break

	// Unaccepted maps the resource of each new or changed claim to the tenants that have not accepted it.
	Unaccepted map[string][]string

	// Warnings describe the requests that Apply has skipped, and the checks that it could not make.
	Warnings []string
}

// The error of Apply can wrap one of these. Test for them with errors.Is.
var (
	// ErrBreaking means that nothing was written, because of the changes in Result.Breaks.
	ErrBreaking = errors.New("the change would lose data or invalidate stored objects")

	// ErrVersionInUse means that nothing was written, because the change drops a version in which objects may
	// still be stored. No option overrides it. An error that wraps it also wraps ErrBreaking.
	ErrVersionInUse = errors.New("objects may still be stored in a version that is dropped")

	// ErrNewIdentity means that nothing was written, because the export would be recreated with a different identity.
	ErrNewIdentity = errors.New("with a new identity, everything that tenants have stored becomes unreachable")

	// ErrNotInForce means that the export is published, but some tenants may not have its schemas yet.
	ErrNotInForce = errors.New("the export is published, but not in force everywhere")
)
