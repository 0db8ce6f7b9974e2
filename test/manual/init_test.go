package manual

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	modzip "golang.org/x/mod/zip"

	"github.com/bindery-kcp/bindery/test/internal/program"
)

const placeholder = "multicluster-provider/client"

func TestInitGivesAPassingTestInThreeCommands(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	must(t, program.Run(t, "init", filepath.Join(home, "my shop"), "--module=example.com/my-shop/v2", "--group=shop.example.com",
		"--kind=ShippingPolicy", "--bindery-path", program.Checkout(t)).Is(0, "make test"))
	must(t, newTerminal(t, home, "GOFLAGS=-count=1").run(`cd "my shop"`, "make test").Is(0, "ok  \texample.com/my-shop/v2"))
	project := newTerminal(t, filepath.Join(home, "my shop"), "CONTROLLER_GEN="+program.Tool(t, "controller-gen"))

	t.Log("its generated files are controller-gen's, and its Lease and roles have its own name")
	project.run("cp -R v1alpha1 ../before", `make generate CONTROLLER_GEN="'$CONTROLLER_GEN'"`, "diff -r v1alpha1 ../before", `test -z "$(gofmt -l .)"`)
	printed := project.run("make -s build", "bin/my-shop rbac --leader-elect --user me")
	must(t, printed.Is(0, "  name: my-shop\n", "  - my-shop\n"))
	if strings.Contains(printed.Stdout+printed.Stderr, "bindery") {
		t.Errorf("it has Bindery's own name:\n%s%s", printed.Stdout, printed.Stderr)
	}
	must(t, project.run("bin/my-shop publish --against v1alpha1").Is(0, "no breaking change"))
	project.env = append(project.env, "HELM="+program.Tool(t, "helm"), "CHART="+filepath.Join(program.Checkout(t), "deploy", "chart"))
	must(t, project.run(`"$HELM" template shop "$CHART" -f values.yaml`).Is(0, "under the Lease default/my-shop", "my-shop:latest"))

	t.Log("it imports runtime and pkg/cli, and does not get multicluster-provider's placeholder")
	if modules := project.run("go list -m all", "go mod graph").Stdout; strings.Contains(modules, placeholder) {
		t.Errorf("its modules are:\n%s", modules)
	}
}

// Editors load a module with this command.
func TestThePlaceholderDoesNotBreakEditors(t *testing.T) {
	t.Parallel()
	modules := newTerminal(t, program.Checkout(t), "GOWORK=").run("go list -m all").Stdout
	if !strings.Contains(modules, "kcp-dev/multicluster-provider v") || strings.Contains(modules, placeholder) {
		t.Errorf("the modules are:\n%s", modules)
	}
}

// This installs the checkout as a published module, for which go.work does not count.
func TestThePlaceholderDoesNotBreakGoInstall(t *testing.T) {
	t.Parallel()
	checkout, registry := program.Checkout(t), t.TempDir()
	release := module.Version{Path: "github.com/bindery-kcp/bindery", Version: "v0.0.1"}
	source := t.TempDir()
	newTerminal(t, checkout, "SOURCE="+source).run(`cp -R go.mod go.sum api cmd internal pkg providers runtime "$SOURCE"`)
	versions := filepath.Join(registry, release.Path, "@v")
	must(t, os.MkdirAll(versions, 0o700))
	archive, err := os.Create(filepath.Join(versions, "v0.0.1.zip"))
	must(t, err)
	must(t, errors.Join(modzip.CreateFromDir(archive, release, source), archive.Close()))

	// With a module cache of its own, the made-up version does not outlive the test. -n resolves everything, and compiles nothing.
	newTerminal(t, versions, "SOURCE="+source, "REGISTRY="+registry, "CACHE="+t.TempDir()).run(
		`cp "$SOURCE/go.mod" v0.0.1.mod; echo v0.0.1 > list; echo '{"Version": "v0.0.1"}' > v0.0.1.info`,
		`export GOPROXY="file://$REGISTRY,file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"`,
		`GOMODCACHE=$CACHE GOSUMDB=off GOTOOLCHAIN=local GOFLAGS=-modcacherw "$(go env GOROOT)/bin/go" install -n `+
			release.Path+`/cmd/bindery@v0.0.1 2> >(grep -a '^go: ' >&2)`)
}
