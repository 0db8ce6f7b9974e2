// Package publish turns CustomResourceDefinitions into a kcp APIExport that tenants can bind and a manager
// can serve. The "publish", "serve" and "dev" commands are built on it.
//
// [Apply] creates or updates the export and everything that it needs:
//
//	result, err := publish.Apply(ctx, cfg, publish.Export{
//		Name:   "widgets",
//		CRDs:   publish.MustReadCRDs(embeddedFiles),
//		Claims: []publish.Claim{{Resource: "secrets"}},
//	})
//
// Before it writes anything, Apply compares each new schema with the published one. It refuses a change
// that would lose data or invalidate stored objects, and reports how many objects the change affects. The
// documentation calls this check "the gate". [Options] can override it, for single changes or for all.
// [Options.Compare] makes the same check between two sets of CRDs, without a server.
//
// [Files] and [MustReadCRDs] read CRDs from YAML or JSON. [Install] installs CRDs in the provider workspace
// itself, and [Count] counts the objects that tenants have.
package publish
