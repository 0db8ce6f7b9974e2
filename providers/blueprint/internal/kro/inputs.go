package kro

import (
	"strings"
)

// copyInputsToBackend adds a copy in the backend of each of the tenant's ConfigMaps and Secrets that a template there
// names. A Pod in the backend could not mount the original.
func (t *translator) copyInputsToBackend() {
	for _, input := range t.resources {
		isNamedInput := input.Target == inTenant && input.kind().Group == "" && input.ExternalRef != nil && input.object().GetName() != ""
		if !isNamedInput || !t.isNamedInBackend(input) {
			continue
		}
		field := func(name string) string { return "${" + input.ID + ".?" + name + "}" }
		metadata := map[string]any{"name": "${" + input.ID + ".metadata.name}"}
		if namespace := input.object().GetNamespace(); namespace != "" {
			metadata["namespace"] = namespace
		}
		template := map[string]any{"apiVersion": "v1", "kind": input.kind().Kind, "metadata": metadata, "data": field("data")}
		if input.kind().Kind == "Secret" {
			template["type"] = field("type")
		} else {
			template["binaryData"] = field("binaryData")
		}
		t.resources = append(t.resources, &resource{ID: input.ID + "InBackend", Target: inBackend, Template: template})
		t.note("%q is copied into the backend, where a template names it. Two instances in one namespace cannot share that copy.", input.ID)
	}
}

// isNamedInBackend reports whether a template for the backend has the name of an external object in a reference.
func (t *translator) isNamedInBackend(input *resource) bool {
	found := false
	for _, r := range t.resources {
		if r.Target != inBackend {
			continue
		}
		rewriteStrings("", r.Template, func(path, text string) string {
			isName := text == input.object().GetName() || text == "${"+input.ID+".metadata.name}"
			// Such paths end in secretRef.name, configMapKeyRef.name, secretName or imagePullSecrets.name.
			isReference := strings.Contains(strings.ToLower(path), strings.ToLower(input.kind().Kind))
			found = found || (isName && isReference)
			return text
		})
	}
	return found
}
