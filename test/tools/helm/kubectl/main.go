// Kubectl is the real one, for the tests that run the manual's commands. Its own main package is not in a module that can be imported.
package main

import (
	"k8s.io/kubectl/pkg/cmd"
	"k8s.io/kubectl/pkg/cmd/util"
)

func main() { util.CheckErr(cmd.NewDefaultKubectlCommand().Execute()) }
