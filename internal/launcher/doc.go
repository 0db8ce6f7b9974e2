// Package launcher runs real servers on loopback, for the "dev" command and for package kcptest.
//
// It finds a kcp binary, by building a pinned version from Go modules or by downloading a release, and
// caches it. StartKCP runs that binary on free ports, as a Process that cannot outlive its parent. The
// package also builds kube-apiserver and etcd, and prepares certificates and a kcp with two shards.
//
// The bindery binary links this package, so it must not import testing.
package launcher
