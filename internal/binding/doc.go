// Package binding does a tenant's part of using an APIExport: it creates the APIBinding, accepts the
// export's permission claims, and waits until the export's kinds can be used.
//
// The "bind" and "dev" commands and package kcptest bind through it. Package publish uses its Ref and
// Claim types. What a binding's status means is decided in package kcpapi.
package binding
