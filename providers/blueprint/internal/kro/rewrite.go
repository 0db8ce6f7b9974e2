package kro

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// This file changes those values of a definition that would mean something else in a Blueprint.

// rewriteStrings replaces each string inside a JSON value, in place. rewrite gets the keys that lead to the string,
// joined by dots and without the indexes of lists.
func rewriteStrings(path string, value any, rewrite func(path, text string) string) any {
	switch value := value.(type) {
	case string:
		return rewrite(path, value)
	case []any:
		for i, item := range value {
			value[i] = rewriteStrings(path, item, rewrite)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = rewriteStrings(path+"."+key, value[key], rewrite)
		}
	}
	return value
}

func rewriteVariables(value any, rewrite func(name string) string) {
	rewriteStrings("", value, func(_, text string) string {
		return expr.RewriteExpressions(text, func(_, source, _ string) string { return expr.RewriteVariables(source, rewrite) })
	})
}

// renameReservedVariables renames the resources and loop variables whose names only Bindery reserves, such as config.
func (t *translator) renameReservedVariables() {
	renamed := map[string]string{}
	rename := func(name string) string {
		if graph.IsReservedName(name) && name != "schema" && name != "each" {
			renamed[name] = name + "Item"
			t.note("%q is a reserved name in a Blueprint, so it is now %q.", name, renamed[name])
			return renamed[name]
		}
		return name
	}
	for _, r := range t.resources {
		r.ID = rename(r.ID)
		for i, item := range r.ForEach {
			loop, _ := item.(map[string]any)
			for variable, list := range loop {
				if len(loop) == 1 {
					r.ForEach[i] = map[string]any{rename(variable): list}
				}
			}
		}
	}

	all := []any{t.schema.Status}
	for _, r := range t.resources {
		all = append(all, r.IncludeWhen, r.ForEach, r.ReadyWhen, r.ExternalRef, r.Template)
	}
	rewriteVariables(all, func(name string) string { return cmp.Or(renamed[name], name) })
}

// followNamespaces makes what refers to a namespace by its name refer to its counterpart in the backend, where the
// objects now are. That is so for a RoleBinding's subjects, and for the host name of a Service.
func (t *translator) followNamespaces() {
	namespaces := sets.New("${schema.metadata.namespace}")
	for _, r := range t.resources {
		if namespace := r.object().GetNamespace(); namespace != "" && r.Target == inBackend {
			namespaces.Insert(namespace)
		}
	}
	for _, namespace := range sets.List(namespaces) {
		if !strings.Contains(namespace, "${") {
			t.note("The namespace %q stands for each tenant's own counterpart in the backend, not for a shared one.", namespace)
		}
	}

	rewrite := func(path, text string) string {
		if path == ".metadata.namespace" {
			return text
		}
		text = inBackendNamespace(path, text, namespaces)
		if strings.Contains(text, ".${schema.metadata.namespace}") {
			t.note("%q has the tenant's name for its namespace. If it is a host name in the backend, use bindery.backendNamespace.", text)
		}
		return text
	}
	for _, r := range t.resources {
		if r.Target == inBackend {
			rewriteStrings("", r.Template, rewrite)
		}
	}
	// A field of the status that is named namespace means the tenant's, so only host names are changed there.
	rewriteStrings("", t.schema.Status, func(_, text string) string { return inBackendNamespace("", text, namespaces) })
}

// inBackendNamespace returns a value with each use of one of the namespaces replaced by its counterpart.
func inBackendNamespace(path, text string, namespaces sets.Set[string]) string {
	isNamespaceField := strings.HasSuffix(strings.ToLower(path), "namespace")
	for _, namespace := range sets.List(namespaces) {
		if strings.Contains(namespace, "${") {
			continue
		}
		counterpart := "${" + counterpartOf(strconv.Quote(namespace)) + "}"
		if isNamespaceField && text == namespace {
			return counterpart
		}
		text = expr.ReplaceInLiterals(text, "."+namespace+".svc", "."+counterpart+".svc")
	}

	return expr.RewriteExpressions(text, func(before, source, after string) string {
		// An expression such as schema.spec.name may serve as a namespace in one place, and as a name in another.
		isOnlyANamespace := strings.HasSuffix(source, ".namespace") && path != ""
		isWholeField := text == "${"+source+"}" && (isNamespaceField || isOnlyANamespace)
		isInHostName := strings.HasSuffix(before, ".") && strings.HasPrefix(after, ".svc")
		isInUserName := strings.HasSuffix(before, "system:serviceaccount:") || strings.HasSuffix(before, ".svc.id.goog[")
		if namespaces.Has("${"+source+"}") && (isWholeField || isInHostName || isInUserName) {
			return counterpartOf(source)
		}
		return source
	})
}

func counterpartOf(source string) string {
	if source == "schema.metadata.namespace" {
		return "bindery.backendNamespace"
	}
	return "bindery.backendNamespaceOf(" + source + ")"
}

// referenceFields has, for each cluster-scoped kind, how the path of a field that names one of its objects ends.
var referenceFields = map[string]string{
	"ClusterRole":      ".roleRef.name",
	"StorageClass":     ".storageClassName",
	"PersistentVolume": ".volumeName",
	"PriorityClass":    ".priorityClassName",
	"RuntimeClass":     ".runtimeClassName",
	"IngressClass":     ".ingressClassName",
}

// followClusterScopedNames makes what names a cluster-scoped child take the name from that child, which has a suffix now.
func (t *translator) followClusterScopedNames() {
	for _, named := range t.resources {
		suffix := referenceFields[named.kind().Kind]
		if !named.AllowClusterScoped || suffix == "" || len(named.ForEach) > 0 {
			continue
		}
		for _, r := range t.resources {
			// A RoleBinding may refer to a Role with the same name.
			if kind, _, _ := unstructured.NestedString(r.Template, "roleRef", "kind"); kind == "Role" {
				continue
			}
			rewriteStrings("", r.Template, func(path, text string) string {
				if strings.HasSuffix(path, suffix) && text == named.object().GetName() {
					return "${" + named.ID + ".metadata.name}"
				}
				return text
			})
		}
	}
}
