package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// restartType is that of the variable bindery in a resource's restart.
var restartType = expr.Object("bindery", map[string]*expr.Type{"restart": expr.String})

// An Action is a compiled stop or restart of a resource. Its expressions see nothing but the child and the restart
// request, so that an instance can be stopped even if it cannot be rendered.
type Action struct {
	patch    *expr.Template
	doneWhen []*expr.Template
}

// compileActions records mistakes in the Blueprint, and returns only a failure to build a scope.
func (c *compiler) compileActions(r *Resource) (err error) {
	if r.Stop != nil {
		r.StopAction, err = c.compileAction(r, r.Field+".stop", r.Stop, map[string]*expr.Type{})
	}
	if r.Restart == nil || err != nil {
		return err
	}

	errorsBefore := len(c.errs)
	r.RestartAction, err = c.compileAction(r, r.Field+".restart", r.Restart, map[string]*expr.Type{"bindery": restartType})
	if err == nil && len(c.errs) == errorsBefore && !r.RestartAction.patch.Variables.Has("bindery") {
		c.fail(r.Field+".restart.patch", "it must use ${bindery.restart}, or a second restart would change nothing")
	}
	return err
}

func (c *compiler) compileAction(r *Resource, field string, spec *v1alpha1.Action, variables map[string]*expr.Type) (*Action, error) {
	if r.isSecret() || r.Kind.GroupKind() == JobKind {
		c.fail(field, "a %s cannot have this field", r.Kind.Kind)
	}
	var patch map[string]any
	if err := json.Unmarshal(spec.Patch.Raw, &patch); err != nil || len(patch) == 0 {
		c.fail(field+".patch", "it must be a map with the fields to set")
	}
	c.checkPatchFields(field+".patch", patch)

	scope, err := expr.NewScope(variables)
	if err != nil {
		return nil, err
	}
	action := &Action{patch: c.compileTemplate(scope, field+".patch", patch, r.childType)}

	scope, err = scope.With(map[string]*expr.Type{"self": r.childType})
	if err != nil {
		return nil, err
	}
	for i, text := range spec.DoneWhen {
		action.doneWhen = append(action.doneWhen, c.compileTemplate(scope, fmt.Sprintf("%s.doneWhen[%d]", field, i), text, expr.Bool))
	}
	return action, nil
}

// checkPatchFields refuses the fields that identify a child, and those that Apply does not write.
func (c *compiler) checkPatchFields(field string, patch map[string]any) {
	for _, name := range []string{"apiVersion", "kind", "status"} {
		if _, isSet := patch[name]; isSet {
			c.fail(field+"."+name, "a patch cannot set this field")
		}
	}
	metadata, _ := patch["metadata"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		if name != "labels" && name != "annotations" {
			c.fail(field+".metadata."+name, "of the metadata, a patch can set only labels and annotations")
		}
	}
}

func actionVariables(restart string) map[string]any {
	return map[string]any{"bindery": map[string]any{"restart": restart}}
}

// Patch returns the fields that the Action sets. restart is the last restart request.
func (a *Action) Patch(ctx context.Context, restart string) (map[string]any, error) {
	value, err := expr.NewEvaluator(ctx, actionVariables(restart)).Value(a.patch)
	fields, _ := value.(map[string]any)
	return fields, err
}

// IsDone reports whether all of doneWhen is true of a child. A condition that cannot be evaluated is not true.
func (a *Action) IsDone(ctx context.Context, child *unstructured.Unstructured, restart string) bool {
	variables := actionVariables(restart)
	variables["self"] = child.Object
	done, _ := allTrue(expr.NewEvaluator(ctx, variables), a.doneWhen)
	return done
}
