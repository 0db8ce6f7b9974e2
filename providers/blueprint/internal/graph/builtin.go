package graph

import (
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func text(description string, length int64) props {
	return props{Type: "string", Description: description, MaxLength: &length}
}

func choice(description string, values ...string) props {
	p := props{Type: "string", Description: description}
	for _, value := range values {
		p.Enum = append(p.Enum, apiextensionsv1.JSON{Raw: []byte(strconv.Quote(value))})
	}
	return p
}

// listOf sets no limit of items: a tenant could fill the list, and leave no room for what Bindery has to say.
func listOf(description string, fields map[string]props, required ...string) props {
	item := object("", fields)
	item.Required = required
	return props{Type: "array", Description: description, Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

// lifecycle is the schema of v1alpha1.Lifecycle. It is in every Blueprint's schema, so it may only ever be added to.
func lifecycle() props {
	return object("Lifecycle controls the version, and whether the instance runs.", map[string]props{
		"version":        text("Version pins a version. Default: the one that the provider has in service.", 63),
		"forceDowngrade": {Type: "boolean", Description: "ForceDowngrade allows a version below the installed one."},
		"stopped":        {Type: "boolean", Description: "Stopped scales the workloads to zero, and keeps the data."},
		"paused":         {Type: "boolean", Description: "Paused leaves everything as it is."},
		"restart":        text("Restart restarts the workloads each time that it gets a new value.", 63),
	})
}

// ownStatus is the schema of v1alpha1.InstanceStatus. Stored revisions may use any
// other name but "lifecycle", so a new field goes below that.
func ownStatus() props {
	moment := func(description string) props {
		return props{Type: "string", Format: "date-time", Description: description}
	}
	generation := props{Type: "integer", Format: "int64", Minimum: new(0.0), Description: "ObservedGeneration is the generation that was last looked at."}
	conditions := listOf("Conditions has Ready.", map[string]props{
		"type":               text("Type names the condition.", 316),
		"status":             choice("Status says whether it holds.", "True", "False", "Unknown"),
		"reason":             text("Reason says why, in one word.", 1024),
		"message":            text("Message says why, in a sentence.", 32768),
		"observedGeneration": generation,
		"lastTransitionTime": moment("LastTransitionTime is when the status last changed."),
	}, "type", "status")
	conditions.XListType, conditions.XListMapKeys = new("map"), []string{"type"}
	status := object("Status says what is installed, and how it is doing.", map[string]props{
		"installedVersion":   text("InstalledVersion is the last version that was applied whole.", 63),
		"health":             choice("Health sums up what the instance consists of.", "Healthy", "Progressing", "Degraded", "Stopped", "Unknown"),
		"lastRestart":        text("LastRestart is the last value of spec.lifecycle.restart that was acted on.", 63),
		"observedGeneration": generation,
		"conditions":         conditions,
		"restarts": listOf("Restarts are the latest, newest first.", map[string]props{
			"request":    text("Request is the value of spec.lifecycle.restart.", 63),
			"state":      choice("State is how far it has come.", "InProgress", "Succeeded", "Failed"),
			"message":    text("Message says more about that.", 1024),
			"startedAt":  moment("StartedAt is when it was acted on."),
			"finishedAt": moment("FinishedAt is when it succeeded or failed."),
		}, "request", "state", "startedAt"),
	})
	// Each version of a Blueprint has fields of its own here, and old ones stay in use.
	status.XPreserveUnknownFields = new(true)
	return status
}

var ownFields = sets.KeySet(ownStatus().Properties)

// IsOwnStatus reports whether a field of an instance's status is Bindery's.
func IsOwnStatus(name string) bool { return ownFields.Has(name) }
