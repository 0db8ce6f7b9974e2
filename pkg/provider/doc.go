// Package provider defines a Provider: one service, described so that the commands of package cli can
// publish it, serve it, print its RBAC and demonstrate it.
//
//	func Provider() provider.Provider {
//		return provider.Provider{
//			Name:        "widgets",
//			Exports:     []publish.Export{{Name: "widgets", CRDs: publish.MustReadCRDs(v1alpha1.CRDs)}},
//			AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
//			Setup:       registerControllers,
//		}
//	}
//
// The package also has helpers that many providers need: RBAC rules for features of the runtime, functions
// that read files as the commands do, and a [Sweeper] that cleans up after deleted objects. The built-in
// providers use this package as any other provider would.
package provider
