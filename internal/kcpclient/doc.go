// Package kcpclient connects to a kcp workspace. It loads kubeconfigs, builds uncached clients with the
// settings that kcp needs, checks that a workspace can be reached, and polls until kcp has caught up.
//
// The runtime, the commands and package kcptest all use it. Its errors are explained by package apierror.
package kcpclient
