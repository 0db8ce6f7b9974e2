package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// validateProviders checks the providers that the program passes to Main.
func validateProviders(providers []provider.Provider) error {
	names := sets.New[string]()
	pages := sets.New[string]()
	providerOfExport := map[string]string{}
	for _, p := range providers {
		if len(validation.IsDNS1123Label(p.Name)) > 0 {
			return fmt.Errorf("%q cannot name a provider; use lower-case letters, digits and dashes", p.Name)
		}
		if names.Has(p.Name) {
			return fmt.Errorf("two providers are named %q; rename one", p.Name)
		}
		names.Insert(p.Name)
		if p.ProgramName != "" && len(validation.IsDNS1123Label(p.ProgramName)) > 0 {
			return fmt.Errorf("%q cannot be a ProgramName; use lower-case letters, digits and dashes", p.ProgramName)
		}

		for _, page := range p.Pages {
			if len(validation.IsDNS1123Label(page.Name)) > 0 || page.Title == "" || page.Read == nil || pages.Has(page.Name) {
				return fmt.Errorf("the page %q needs a Title, Read, and a Name of its own with lower-case letters, digits and dashes", page.Name)
			}
			pages.Insert(page.Name)
		}
		for _, export := range p.Exports {
			if other, taken := providerOfExport[export.Name]; taken {
				return fmt.Errorf("the providers %q and %q both have the export %q; rename one", other, p.Name, export.Name)
			}
			providerOfExport[export.Name] = p.Name
		}
	}
	return nil
}

// programName returns the default name of the Lease and the roles.
func programName(providers []provider.Provider) string {
	for _, p := range providers {
		if p.ProgramName != "" {
			return p.ProgramName
		}
	}
	return rbac.DefaultRole
}

// providerFlags are --providers and the providers' own flags.
type providerFlags struct {
	all   []provider.Provider
	names []string
	// optsIntoAll puts the providers with OptIn into the default too.
	optsIntoAll bool

	// chosen are the providers that names selects, in the order of all. validate sets it.
	chosen []provider.Provider
}

func (f *providerFlags) addFlags(flags *pflag.FlagSet, all []provider.Provider) {
	f.addNamesFlag(flags, all, "`names` of the providers to run")
	for _, p := range all {
		if p.Flags != nil {
			p.Flags(flags)
		}
	}
}

// addNamesFlag adds only --providers. Validate it with choose.
func (f *providerFlags) addNamesFlag(flags *pflag.FlagSet, all []provider.Provider, usage string) {
	f.all = all
	byDefault := slices.DeleteFunc(slices.Clone(all), func(p provider.Provider) bool { return p.OptIn && !f.optsIntoAll })
	if len(byDefault) < len(all) {
		usage += ", among " + strings.Join(providerNames(all), ", ")
	}
	flags.StringSliceVar(&f.names, "providers", providerNames(byDefault), usage)
}

func (f *providerFlags) validate() error {
	if err := f.choose(); err != nil {
		return err
	}
	var errs errorList
	for _, p := range f.chosen {
		if p.CheckFlags != nil {
			errs.add(p.CheckFlags())
		}
	}
	return errs.join()
}

func (f *providerFlags) choose() error {
	known := providerNames(f.all)
	for i, given := range f.names {
		name := strings.TrimSpace(given)
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("there is no provider %q, only: %s", given, strings.Join(known, ", "))
		}
		f.names[i] = name
	}

	f.chosen = nil
	for _, p := range f.all {
		if slices.Contains(f.names, p.Name) {
			f.chosen = append(f.chosen, p)
		}
	}
	if len(f.chosen) == 0 {
		return errors.New("no provider is chosen; name one in --providers")
	}
	return nil
}

func providerNames(providers []provider.Provider) []string {
	var names []string
	for _, p := range providers {
		names = append(names, p.Name)
	}
	return names
}

func exportsOf(providers []provider.Provider) []publish.Export {
	var exports []publish.Export
	for _, p := range providers {
		exports = append(exports, p.Exports...)
	}
	return exports
}

func exportNames(providers []provider.Provider) []string {
	var names []string
	for _, export := range exportsOf(providers) {
		names = append(names, export.Name)
	}
	return names
}
