// Surface looks at all that users can depend on: the Go API, the commands and the CRDs. It writes
// their reference, and fails if something in the folder "released" is gone or has changed.
// Otherwise it adds what is new to that folder. "make generate" runs it in the root of the checkout.
package main

import (
	"context"
	"errors"
	"os"
	"path"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bindery-kcp/bindery/pkg/cli"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/providers/capacity"
	"github.com/bindery-kcp/bindery/providers/sync"
	"github.com/bindery-kcp/bindery/providers/tenancy"
)

const released = "test/surface/released/"

// A kind is a CRD, which tenants get from an export, or else the provider workspace has.
type kind struct {
	*apiextensionsv1.CustomResourceDefinition
	export string
	claims []string
}

func builtIn() []provider.Provider {
	return []provider.Provider{blueprint.Provider(), capacity.Provider(), sync.Provider(), tenancy.Provider()}
}

func allKinds() (kinds []kind) {
	for _, p := range builtIn() {
		for _, export := range p.Exports {
			var claims []string
			for _, claim := range export.Claims {
				claims = append(claims, path.Join(claim.Group, claim.Resource))
			}
			for _, crd := range export.CRDs {
				kinds = append(kinds, kind{crd, export.Name, claims})
			}
		}
		for _, crd := range p.CRDs {
			kinds = append(kinds, kind{CustomResourceDefinition: crd})
		}
	}
	return kinds
}

// main runs as a command of the real program, which is how it gets at the others.
func main() {
	own := &cobra.Command{Use: "surface", Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error { return generate(cmd.Context(), cmd.Root()) }}
	providers := builtIn()
	others := providers[0].Commands
	providers[0].Commands = func() []*cobra.Command { return append(others(), own) }
	os.Args = []string{"bindery", own.Name()}
	cli.Main(providers...)
}

func generate(ctx context.Context, root *cobra.Command) error {
	api, err := goFacts(ctx, "./api/...", "./runtime", "./pkg/...", "./providers/...")
	if err != nil {
		return err
	}
	kinds := allKinds()
	return errors.Join(
		keepFacts(released+"go.txt", api),
		keepFacts(released+"flags.txt", flagFacts(root)),
		keepFacts(released+"kinds.txt", kindFacts(kinds)),
		keepSchemas(released+"schemas.jsonl", kinds),
		os.WriteFile("docs/reference/commands.md", commandReference(root), 0o600),
		os.WriteFile("docs/reference/api.md", apiReference(kinds), 0o600),
	)
}
