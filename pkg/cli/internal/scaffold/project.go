// Package scaffold writes the files of a new provider, for the "init" command.
package scaffold

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gobuffalo/flect"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"k8s.io/apimachinery/pkg/util/validation"
)

// BinderyModule is the module that a provider requires.
const BinderyModule = "github.com/bindery-kcp/bindery"

// kindPattern leaves room for "List" in a name of 63 characters.
var kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,58}$`)

// takenNames are the other exported names of the API's package.
var takenNames = []string{"AddToScheme", "CRDs", "GroupVersion"}

// A Project describes a new provider. Its fields and methods are also the data of the templates.
type Project struct {
	Module string
	Group  string
	Kind   string
	// BinderyPath is a clone of Bindery. If it is empty, the module requires BinderyVersion.
	BinderyPath    string
	BinderyVersion string
}

// Validate returns an error for each field that is invalid, under the name of its flag.
func (p Project) Validate() error {
	var errs []error
	if err := module.CheckImportPath(p.Module); err != nil {
		errs = append(errs, fmt.Errorf("--module: %w", err))
	}
	if slices.Contains(strings.Split(p.Module, "/"), "vendor") {
		errs = append(errs, errors.New(`--module: Go cannot import a path that has the part "vendor"`))
	}
	isDomain := len(validation.IsDNS1123Subdomain(p.Group)) == 0 && strings.Contains(p.Group, ".")
	if !isDomain || isReservedGroup(p.Group) {
		errs = append(errs, fmt.Errorf("--group %q is not a lower-case domain name of your own, such as widgets.example.com", p.Group))
	}
	if !kindPattern.MatchString(p.Kind) || slices.Contains(takenNames, p.Kind) {
		errs = append(errs, fmt.Errorf("--kind %q cannot name the Go type; use letters and digits with a capital first, such as Widget", p.Kind))
	}
	return errors.Join(append(errs, p.validateBindery())...)
}

func isReservedGroup(group string) bool {
	return slices.ContainsFunc([]string{".k8s.io", ".kubernetes.io", ".kcp.io"}, func(suffix string) bool {
		return strings.HasSuffix("."+group, suffix)
	})
}

func (p Project) validateBindery() error {
	if p.BinderyPath == "" {
		if p.BinderyVersion == "" {
			return errors.New("this binary is not from a published module; pass --bindery-path with a clone of Bindery")
		}
		return nil
	}
	goMod, err := os.ReadFile(filepath.Join(p.BinderyPath, "go.mod"))
	if err != nil || modfile.ModulePath(goMod) != BinderyModule {
		return fmt.Errorf("--bindery-path %q is not a clone of Bindery: it has no go.mod of %s", p.BinderyPath, BinderyModule)
	}
	return nil
}

// Singular returns the kind in lower case.
func (p Project) Singular() string { return strings.ToLower(p.Kind) }

// Plural returns the kind's resource, as controller-gen derives it. It also names the export.
func (p Project) Plural() string { return strings.ToLower(flect.Pluralize(p.Kind)) }

// Program returns the name of the binary, its Lease and its roles: the last part of the module if that will do.
func (p Project) Program() string {
	withoutVersion, _, _ := module.SplitPathVersion(p.Module)
	name := strings.ToLower(path.Base(withoutVersion))
	if len(validation.IsDNS1035Label(name)) > 0 || name == "bindery" {
		return p.Plural()
	}
	return name
}

// Package returns the name of the module's root package.
func (p Project) Package() string {
	name := strings.ReplaceAll(p.Program(), "-", "")
	// The files that import the package use these names too.
	isTaken := slices.Contains([]string{"main", "init", "cli", "client", "kcptest", "testing", "fmt", "v1alpha1", "corev1", "metav1"}, name)
	if isTaken || token.IsKeyword(name) || types.Universe.Lookup(name) != nil {
		return name + "provider"
	}
	return name
}

// Import returns the import of the module's root package, with its name if the path does not end in that.
func (p Project) Import() string {
	if path.Base(p.Module) == p.Package() {
		return strconv.Quote(p.Module)
	}
	return p.Package() + " " + strconv.Quote(p.Module)
}
