package graph

import (
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file has the fields that Bindery adds to the schema of every Blueprint. A published schema is named after
// its content, so any edit here, even of a description, makes every Blueprint publish a new schema.

// lifecycleSchema is the schema of v1alpha1.Lifecycle. Fields may be added to it, but never changed or removed.
func lifecycleSchema() props {
	return objectSchema("Lifecycle controls the version, and whether the instance runs.", map[string]props{
		"version":        stringSchema("Version pins a version. Default: the one that the provider has in service.", 63),
		"forceDowngrade": boolSchema("ForceDowngrade allows a version below the installed one."),
		"stopped":        boolSchema("Stopped scales the workloads to zero, and keeps the data."),
		"paused":         boolSchema("Paused leaves everything as it is."),
		"restart":        stringSchema("Restart restarts the workloads each time that it gets a new value.", 63),
	})
}

// statusSchema is the schema of v1alpha1.InstanceStatus. A stored revision may use any other field name in its
// status except "lifecycle", so a new built-in field has to go under status.lifecycle. That stays out of the schema,
// because the gate would refuse to give it a type in a Blueprint that is already published.
func statusSchema() props {
	status := objectSchema("Status says what is installed, and how it is doing.", map[string]props{
		"installedVersion": stringSchema("InstalledVersion is the last version that was applied whole.", 63),
		"health": enumSchema("Health sums up what the instance consists of.",
			"Healthy", "Progressing", "Degraded", "Stopped", "Unknown"),
		"lastRestart":        stringSchema("LastRestart is the last value of spec.lifecycle.restart that was acted on.", 63),
		"observedGeneration": observedGenerationSchema(),
		"conditions":         conditionsSchema(),
		"restarts":           restartsSchema(),
	})
	// Each version of a Blueprint adds its own status fields, and instances may stay on an old version.
	status.XPreserveUnknownFields = new(true)
	return status
}

var builtinStatusFields = sets.KeySet(statusSchema().Properties).Insert("lifecycle")

// IsBuiltinStatusField reports whether a field of an instance's status is set by Bindery, and not by the Blueprint.
func IsBuiltinStatusField(name string) bool {
	return builtinStatusFields.Has(name)
}

func conditionsSchema() props {
	fields := map[string]props{
		"type":               stringSchema("Type names the condition.", 316),
		"status":             enumSchema("Status says whether it holds.", "True", "False", "Unknown"),
		"reason":             stringSchema("Reason says why, in one word.", 1024),
		"message":            stringSchema("Message says why, in a sentence.", 32768),
		"observedGeneration": observedGenerationSchema(),
		"lastTransitionTime": timeSchema("LastTransitionTime is when the status last changed."),
	}
	conditions := listSchema("Conditions has Ready.", fields, "type", "status")
	conditions.XListType = new("map")
	conditions.XListMapKeys = []string{"type"}
	return conditions
}

func restartsSchema() props {
	fields := map[string]props{
		"request":    stringSchema("Request is the value of spec.lifecycle.restart.", 63),
		"state":      enumSchema("State is how far it has come.", "InProgress", "Succeeded", "Failed"),
		"message":    stringSchema("Message says more about that.", 1024),
		"startedAt":  timeSchema("StartedAt is when it was acted on."),
		"finishedAt": timeSchema("FinishedAt is when it succeeded or failed."),
	}
	return listSchema("Restarts are the latest, newest first.", fields, "request", "state", "startedAt")
}

func observedGenerationSchema() props {
	return props{
		Type:        "integer",
		Format:      "int64",
		Minimum:     new(0.0),
		Description: "ObservedGeneration is the generation that was last looked at.",
	}
}

func objectSchema(description string, fields map[string]props) props {
	return props{Type: "object", Description: description, Properties: fields}
}

func stringSchema(description string, maxLength int64) props {
	return props{Type: "string", Description: description, MaxLength: &maxLength}
}

func boolSchema(description string) props {
	return props{Type: "boolean", Description: description}
}

func timeSchema(description string) props {
	return props{Type: "string", Format: "date-time", Description: description}
}

func enumSchema(description string, values ...string) props {
	s := props{Type: "string", Description: description}
	for _, value := range values {
		s.Enum = append(s.Enum, apiextensionsv1.JSON{Raw: []byte(strconv.Quote(value))})
	}
	return s
}

// listSchema is the schema of a list of objects. It sets no maxItems, because a tenant can write the status:
// if a tenant filled the list, Bindery could not add its own entry.
func listSchema(description string, fields map[string]props, required ...string) props {
	item := objectSchema("", fields)
	item.Required = required
	return props{Type: "array", Description: description, Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}
