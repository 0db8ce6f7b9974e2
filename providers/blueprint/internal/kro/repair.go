package kro

import (
	"regexp"
	"strconv"
)

// Definitions in the wild have some slips that can mean only one thing. This file repairs them, each with a note.

// unquotedDefault matches a string whose only marker is a default of several words without quotes.
var unquotedDefault = regexp.MustCompile(`^(string\s*\|\s*default=)([^"=\s]+(?: +[^"=\s]+)+)\s*$`)

func (t *translator) quoteDefaults() {
	rewriteStrings("", t.schema.Spec, func(path, text string) string {
		match := unquotedDefault.FindStringSubmatch(text)
		if match == nil {
			return text
		}
		t.note("The default of %q has several words, so it is in quotes now.", "spec"+path)
		return match[1] + strconv.Quote(match[2])
	})
}

// moveIntoMetadata moves a name and a namespace that stand beside an externalRef's kind to where they belong.
func (t *translator) moveIntoMetadata(r *resource) {
	if r.ExternalRef == nil || r.ExternalRef["metadata"] != nil {
		return
	}
	metadata := map[string]any{}
	for _, field := range []string{"name", "namespace"} {
		if value, isSet := r.ExternalRef[field]; isSet {
			metadata[field] = value
			delete(r.ExternalRef, field)
			t.note("The externalRef of %q had its name outside its metadata.", r.ID)
		}
	}
	r.ExternalRef["metadata"] = metadata
}

func (t *translator) repair() {
	t.quoteDefaults()
	for _, r := range t.resources {
		t.moveIntoMetadata(r)
	}
}
