// Package cli is Bindery's command line. It turns any set of providers into a program with the commands
// dev, serve, publish, bind, status, doctor, release, rbac and version:
//
//	func main() {
//		cli.Main(passwords.Provider())
//	}
//
// The bindery binary is this package with the built-in providers. See package provider for how to define one.
//
// Every flag can also be set by an environment variable, such as BINDERY_LOG_LEVEL for --log-level, or by a
// key in the file that --config names.
package cli
