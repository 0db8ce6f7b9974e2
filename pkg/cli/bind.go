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
	connection    connectionFlags
	acceptClaims  bool
	selectorFlags []string
	timeout       time.Duration

	// selectors are parsed from selectorFlags.
	selectors []binding.ClaimSelector
}

func (a *app) bindCommand() *cobra.Command {
	o := &bindOptions{}
	cmd := &cobra.Command{
		Use:   "bind PATH:EXPORT",
		Short: "Bind an export in a workspace, and wait until it can be used",
		Long: "Bind an export in a workspace, and wait until it can be used.\n\n" +
			"If the export has permission claims, they are listed, and you must answer yes or pass --accept-claims.\n" +
			"Run the command again to accept claims that the provider has added since.",
		Example: a.examples(
			"bind root:provider:widgets --workspace root:acme",
			"bind root:provider:widgets --accept-claims --claim-selector secrets:app=widgets",
		),
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.bind(cmd.Context(), o, args[0]) },
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "tenant")
	flags.BoolVar(&o.acceptClaims, "accept-claims", false, "accept the export's permission claims without asking")
	flags.StringArrayVar(&o.selectorFlags, "claim-selector", nil,
		"accept a claim only for objects that match a label selector, as `RESOURCE[.GROUP]:SELECTOR`; can be repeated")
	flags.DurationVar(&o.timeout, "timeout", 2*time.Minute, "how long to wait for kcp")
	a.validators[cmd] = o.validate
	return cmd
}

func (o *bindOptions) validate() error {
	errs := errorList{o.connection.validate()}
	if o.timeout <= 0 {
		errs.addf("--timeout must be above zero")
	}
	for _, text := range o.selectorFlags {
		selector, err := parseClaimSelector(text)
		errs.add(err)
		o.selectors = append(o.selectors, selector)
	}
	return errs.join()
}

// parseClaimSelector parses RESOURCE[.GROUP]:SELECTOR. It refuses an empty selector, which would limit nothing.
func parseClaimSelector(text string) (binding.ClaimSelector, error) {
	resource, selectorText, _ := strings.Cut(text, ":")
	selector, err := metav1.ParseToLabelSelector(selectorText)
	if err != nil || selector.Size() == 0 {
		return binding.ClaimSelector{}, fmt.Errorf(
			"--claim-selector %q is not RESOURCE[.GROUP]:SELECTOR, such as secrets:app=widgets", text)
	}
	return binding.ClaimSelector{Resource: schema.ParseGroupResource(resource), Selector: selector}, nil
}

func (a *app) bind(ctx context.Context, o *bindOptions, target string) error {
	ref, err := binding.ParseRef(trimRootColon(target))
	if err != nil {
		return usageError{err}
	}
	cfg, path, err := o.connection.connect(ctx)
	if err != nil {
		return err
	}

	// The timeout is a timer and not a deadline, because it is suspended while the user answers.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(o.timeout, cancel)
	defer timer.Stop()

	confirm := func(claims []binding.Claim) error {
		timer.Stop()
		defer timer.Reset(o.timeout)

		a.printf("%s asks for access in %s to:", ref, path)
		for _, claim := range claims {
			a.printf("  %s", claim)
		}
		if o.acceptClaims || a.askYesOrNo(ctx, "Grant that?") {
			return nil
		}
		return errors.New(
			"the claims are not accepted, so nothing has changed; answer yes at a terminal, or pass --accept-claims")
	}
	result, err := binding.Options{Confirm: confirm, Selectors: o.selectors}.Bind(ctx, cfg, ref)
	if err != nil {
		return err
	}

	a.printf("Export %s is bound in %s", ref, path)
	for _, resource := range result.DeferredClaims {
		a.printf("The claim on %s is not in force yet, because the workspace does not have that resource. "+
			"Bind the export that offers it. If kcp is older than v0.32, then run this command again.", resource)
	}
	return nil
}

// askYesOrNo asks the user a question. It returns false if standard input is not a terminal.
func (a *app) askYesOrNo(ctx context.Context, question string) bool {
	stdin, isFile := a.stdin.(*os.File)
	if !isFile || !term.IsTerminal(int(stdin.Fd())) {
		return false
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)

	// The read cannot be interrupted, so it has its own goroutine, and Ctrl-C still ends the command.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(stdin).ReadString('\n') // The end of the input counts as no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}
