package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bindery-kcp/bindery/pkg/publish"
)

// acceptHint says how to get a breaking change past the gate.
const acceptHint = "pass --accept ID for each change that is intended, or --allow-breaking for all"

func addAcceptFlag(flags *pflag.FlagSet, ids *[]string) {
	flags.StringSliceVar(ids, "accept", nil, "publish the breaking change with this `ID`; can be repeated")
}

// explainRefusal shortens the gate's error, whose breaking changes have just been printed.
func explainRefusal(err error) error {
	if errors.Is(err, publish.ErrVersionInUse) {
		return err // It names the remedy, and no flag overrides it.
	}
	return fmt.Errorf("%w; %s", publish.ErrBreaking, acceptHint)
}

// warnOfUnusedIDs names the values of --accept that match no breaking change. err is the error that came with result.
func (a *app) warnOfUnusedIDs(ids []string, result publish.Result, err error) {
	if err != nil && !errors.Is(err, publish.ErrBreaking) {
		return // The gate may not have run.
	}
	for _, id := range ids {
		if !slices.ContainsFunc(result.Breaks, func(b publish.Break) bool { return b.ID == id }) {
			a.printStderr("Warning: --accept %q matches no breaking change", id)
		}
	}
}

// validateAgainst checks --against.
func (o *publishOptions) validateAgainst(flags *pflag.FlagSet) error {
	if !flags.Changed("against") {
		return nil
	}
	var errs errorList
	// An empty value usually comes from an unset shell variable.
	if len(o.against) == 0 || slices.Contains(o.against, "") {
		errs.addf("--against is empty; give it the path of the older CRDs")
	}
	if slices.Contains(o.against, "-") && slices.Contains(o.files, "-") {
		errs.addf("only one of -f and --against can read standard input")
	}
	return errs.join()
}

// compareAgainst runs the gate between the CRDs of --against and the given ones, without a server.
func (a *app) compareAgainst(o *publishOptions, crds []*apiextensionsv1.CustomResourceDefinition) error {
	older, err := a.readCRDs("--against", o.against)
	if err != nil {
		return err
	}
	result, err := o.options.Compare(older, crds)
	a.printPublishResult(result, true)
	a.warnOfUnusedIDs(o.options.Accept, result, err)
	if errors.Is(err, publish.ErrBreaking) {
		return explainRefusal(err)
	}
	if err != nil {
		return err
	}

	if len(result.Breaks) == 0 {
		a.printf("There is no breaking change")
	} else {
		a.printf("Every breaking change is accepted")
	}
	return nil
}
