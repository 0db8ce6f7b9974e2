package cli

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/survey"
)

type reconcileOptions struct {
	targetFlags
	failing bool
}

func (a *app) reconcileCommand() *cobra.Command {
	o := &reconcileOptions{}
	cmd := &cobra.Command{
		Use:   "reconcile [KIND [NAMESPACE/]NAME]",
		Short: "Have one object, one tenant or all failing objects tried again now",
		Long: "Have one object, one tenant or all failing objects tried again now, whatever their backoff.\n\n" +
			"Name an object as \"status --objects\" does. The command asks the running replicas, and does not wait for them.",
		Example: a.examples(
			"reconcile --tenant root:acme Widget default/db",
			"reconcile --tenant root:acme",
			"reconcile --failing --export widgets",
		),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 0 && len(args) != 2 {
				return errors.New("name an object by its kind and its name, such as Widget default/db")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.reconcile(cmd.Context(), o, args) },
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&o.failing, "failing", false, "select only the objects that are not ready, in all tenants unless --tenant is set")
	a.validators[cmd] = func() error {
		errs := errorList{o.validate(cmd.Flags())}
		if o.tenant == "" && (!o.failing || cmd.Flags().NArg() > 0) {
			errs.addf("pass --tenant; only --failing, with no object named, works across all tenants")
		}
		return errs.join()
	}
	return cmd
}

func (a *app) reconcile(ctx context.Context, o *reconcileOptions, args []string) error {
	workspace, err := o.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	targets, err := o.find(ctx, workspace, exportNames(a.providers))
	errs := []error{err}
	hasFound := false
	for _, t := range targets {
		retry, subject, err := o.retryFor(ctx, t, args)
		if subject != "" {
			hasFound = true
			err = a.requestRetry(ctx, workspace, t, retry, subject)
		}
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil || hasFound {
		return err
	}
	return fmt.Errorf("%s has no %s; \"%s status --objects --all\" lists the objects", o.tenant, strings.Join(args, " "), a.name)
}

func (a *app) requestRetry(ctx context.Context, workspace *survey.Workspace, t target, retry steering.Retry, subject string) error {
	pauses := steering.PausesOf(t.export)
	if pauses.Covers(retry.Cluster) {
		a.printStderr("Warning: nothing is reconciled during the pause of %s", t)
	} else if t.tenant == nil && !pauses.IsEmpty() {
		a.printStderr("Warning: the paused tenants of %s are left out", t.export.Name)
	}
	err := workspace.EditExport(ctx, t.export.Name, func(stored *unstructured.Unstructured) error {
		retry.AddTo(stored)
		return nil
	})
	if err != nil {
		return fmt.Errorf("export %q: %w", t.export.Name, err)
	}
	a.printf("Asked for a reconcile of %s", subject)
	return nil
}

// retryFor returns the request for a target, and its subject in words. That is empty if the target lacks the object in args.
func (o *reconcileOptions) retryFor(ctx context.Context, t target, args []string) (retry steering.Retry, subject string, err error) {
	retry.OnlyFailing = o.failing
	if t.tenant != nil {
		retry.Cluster = t.tenant.Cluster
	}
	if len(args) == 0 && o.failing {
		return retry, "the failing objects of " + t.String(), nil
	}
	if len(args) == 0 {
		return retry, "the objects of " + t.String(), nil
	}

	kind, name := args[0], args[1]
	var listErrs []error
	for _, resource := range kcpapi.ExportedResources(t.export.APIExport) {
		objects, err := t.tenant.Objects(ctx, resource)
		listErrs = append(listErrs, err)
		index := slices.IndexFunc(objects, func(obj survey.Object) bool { return isNamed(obj, kind, name) })
		if index >= 0 {
			obj := objects[index]
			retry.Kind = obj.GroupVersionKind().GroupKind().String()
			retry.Namespace = obj.GetNamespace()
			retry.Name = obj.GetName()
			return retry, obj.String(), nil
		}
	}
	return retry, "", errors.Join(listErrs...)
}

// isNamed takes the kind or its plural, in any case. As in kubectl, the group and the default namespace can be left out.
func isNamed(obj survey.Object, kind, name string) bool {
	kind = strings.TrimSuffix(kind, "."+obj.Resource.Group)
	isKind := strings.EqualFold(kind, obj.GetKind()) || strings.EqualFold(kind, obj.Resource.Resource)
	isName := name == path.Join(obj.GetNamespace(), obj.GetName()) || (name == obj.GetName() && obj.GetNamespace() == "default")
	return isKind && isName
}
