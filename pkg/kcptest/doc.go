// Package kcptest runs tests against a real kcp, much as controller-runtime's envtest does with a kube-apiserver.
//
//	func TestWidgets(t *testing.T) {
//		service := kcptest.Serve(t, widgets.Provider())
//		tenant := service.Tenant(t).Client(t)
//		// Create objects with tenant, and wait for the outcome with kcptest.Eventually.
//	}
//
// It runs the binary that KCP_BINARY names. If that is not set, it builds a pinned kcp from Go modules into
// the user's cache directory, once. Servers listen on free loopback ports, and never outlive the test
// process, even after a panic or Ctrl-C.
//
// Functions fail the test instead of returning errors. Linux and macOS are supported.
package kcptest
