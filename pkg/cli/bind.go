package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/binding"
)

type bindOptions struct {
	connection
	acceptClaims bool
	selectors    []string
	timeout      time.Duration

	limits []binding.Limit
}

func (a *app) bindCommand() *cobra.Command {
	o := &bindOptions{}
	cmd := &cobra.Command{
		Use:   "bind PATH:EXPORT",
		Short: "Bind an export in a workspace, and wait until it can be used",
		Long: "Bind an export in a workspace, and wait until it can be used.\n\n" +
			"It shows the access that the export asks for, and needs a yes or --accept-claims.\nRun it again to accept claims that were added since.",
		Example: a.examples("bind root:provider:widgets --workspace root:acme",
			"bind root:provider:widgets --accept-claims --claim-selector secrets:app=widgets"),
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error { return a.bind(cmd.Context(), o, args[0]) },
	}
	o.addFlags(cmd.Flags(), "tenant")
	cmd.Flags().BoolVar(&o.acceptClaims, "accept-claims", false, "give the provider the access that its export asks for, without asking")
	cmd.Flags().StringArrayVar(&o.selectors, "claim-selector", nil, "grant a claim only for objects with some labels, as `RESOURCE[.GROUP]:SELECTOR`; can be repeated")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "how long to wait for kcp")
	a.checks[cmd] = o.check
	return cmd
}

func (o *bindOptions) check() error {
	found := mistakes{o.connection.check()}
	found.addIf(o.timeout <= 0, "--timeout must be above zero")
	for _, given := range o.selectors {
		resource, text, _ := strings.Cut(given, ":")
		selector, err := metav1.ParseToLabelSelector(text)
		found.addIf(err != nil || selector.Size() == 0, "--claim-selector %q is not RESOURCE[.GROUP]:SELECTOR, such as secrets:app=widgets", given)
		o.limits = append(o.limits, binding.Limit{Resource: schema.ParseGroupResource(resource), Selector: selector})
	}
	return errors.Join(found...)
}

func (a *app) bind(ctx context.Context, o *bindOptions, target string) error {
	ref, err := binding.ParseRef(strings.TrimPrefix(target, ":"))
	if err != nil {
		return usageError{err}
	}
	cfg, path, err := o.open(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(o.timeout, cancel)
	defer timeout.Stop()
	deferred, err := binding.Negotiate(ctx, cfg, ref, func(claims []binding.Claim) error {
		// The time that a person takes to answer does not count.
		timeout.Stop()
		defer timeout.Reset(o.timeout)
		a.printf("%s asks for access in %s to:", ref, path)
		for _, claim := range claims {
			a.printf("  %s", claim)
		}
		if o.acceptClaims || a.confirm(ctx, "Grant that?") {
			return nil
		}
		return errors.New("the claims are not accepted, so nothing has changed; answer yes at a terminal, or pass --accept-claims")
	}, o.limits...)
	if err == nil {
		a.printf("Export %s is bound in %s", ref, path)
	}
	for _, resource := range deferred {
		a.printf("The claim on %s is not in force yet, and the workspace lacks that kind. Bind the export that offers it, then run this again if kcp is older than v0.32.", resource)
	}
	return err
}

// confirm is false unless there is a terminal.
func (a *app) confirm(ctx context.Context, question string) bool {
	if in, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return false
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // The end of the input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}
