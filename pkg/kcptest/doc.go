// Package kcptest runs tests against a real kcp, much as controller-runtime's envtest does with a kube-apiserver.
//
//	func TestWidgets(t *testing.T) {
//		export := kcptest.Shared(t).Workspace(t).Publish(t, widgetsExport)
//		m := kcptest.Manager(t, runtime.Config{Rest: export.Credentials(t)})
//		// Register controllers with m.
//
//		tenant := export.Tenant(t).Client(t)
//		// Create objects with tenant, and wait for the outcome with kcptest.Eventually.
//	}
//
// It runs the binary that KCP_BINARY names. If that is not set, it builds a pinned kcp from Go modules into
// the user's cache directory, once. Servers listen on free loopback ports, and never outlive the test
// process, even after a panic or Ctrl-C.
//
// Functions fail the test instead of returning errors. Linux and macOS are supported.
package kcptest
