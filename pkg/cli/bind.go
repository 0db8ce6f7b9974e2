package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/internal/binding"
)

type bindOptions struct {
	connection
	acceptClaims bool
	timeout      time.Duration
}

func (a *app) bindCommand() *cobra.Command {
	o := &bindOptions{}
	cmd := &cobra.Command{
		Use:     "bind PATH:EXPORT",
		Short:   "Bind an export in a workspace, and wait until it can be used",
		Example: "  " + a.name + " bind root:provider:widgets --workspace root:acme --accept-claims",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.bind(cmd.Context(), o, args[0]) },
	}
	o.addFlags(cmd.Flags(), "tenant")
	cmd.Flags().BoolVar(&o.acceptClaims, "accept-claims", false, "give the provider the access that its export asks for")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "how long to wait")
	a.checks[cmd] = o.check
	return cmd
}

func (a *app) bind(ctx context.Context, o *bindOptions, target string) error {
	ref, err := binding.ParseRef(strings.TrimPrefix(target, ":"))
	if err != nil {
		return usageError{err}
	}
	if o.timeout <= 0 {
		return usagef("--timeout must be above zero")
	}
	cfg, path, err := o.open(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	err = binding.Bind(ctx, cfg, ref, func(claims []binding.Claim) error {
		var names []string
		for _, claim := range claims {
			names = append(names, claim.String())
		}
		if !o.acceptClaims {
			return fmt.Errorf("%s asks for access to %s in %s; run again with --accept-claims to grant it", ref, strings.Join(names, ", "), path)
		}
		a.printf("Granting access to %s", strings.Join(names, ", "))
		return nil
	})
	if err == nil {
		a.printf("Export %s is bound in %s", ref, path)
	}
	return err
}
