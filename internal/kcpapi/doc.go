// Package kcpapi holds what Bindery knows about kcp's API objects: which endpoints an APIExport has,
// which APIBindings are its tenants, which permission claims are in force, how far kcp has got with a
// binding, and how workspaces are named in paths and URLs.
//
// The runtime and the commands both decide from this package, so that they agree. It sends no
// requests: each function takes objects that the caller has read.
package kcpapi
