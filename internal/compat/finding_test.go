package compat

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// inTwoVersions returns a spec whose two versions have the same fields.
func inTwoVersions(fields string) string {
	return fmt.Sprintf(`versions: [
		{name: v1, served: true, storage: true, schema: {type: object, properties: {%[1]s}}},
		{name: v2, served: true, schema: {type: object, properties: {%[1]s}}}]`, fields)
}

func TestFoldJoinsOnlyRepeats(t *testing.T) {
	const format = "in: {type: object, properties: {ref: %[1]s}}, other: %[1]s, ref: %[1]s"
	from, to := fmt.Sprintf(format, objectWithA), fmt.Sprintf(format, requiredA)

	var got [][]string
	for _, finding := range Fold("widgets.example.com", compareSpecs(t, inTwoVersions(from), inTwoVersions(to))) {
		got = append(got, finding.Locations())
	}
	want := [][]string{{"v1 in.ref", "v1 ref", "v2 in.ref", "v2 ref"}, {"v1 other", "v2 other"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAnIDNamesExactlyOneChange(t *testing.T) {
	const (
		from    = "a: " + text + ", b: " + text + ", in: " + objectWithA
		shorter = "{type: string, maxLength: 3}"
		// Operators keep IDs in their settings, so never edit this one.
		id = "size-2bdeca5e"
	)
	for reason, c := range map[string]struct {
		resource, to string
		wantSame     bool
	}{
		"the change alone":      {to: "a: " + shorter + ", b: " + text + ", in: " + objectWithA, wantSame: true},
		"beside another change": {to: "a: " + shorter + ", in: " + objectWithA, wantSame: true},
		"another limit":         {to: "a: {type: string, maxLength: 2}"},
		"another field":         {to: "b: " + shorter},
		"with a repeat":         {to: "a: " + shorter + ", in: {type: object, properties: {a: " + shorter + "}}"},
		"in another resource":   {resource: "other-", to: "a: " + shorter},
	} {
		var ids []string
		found := false
		for _, finding := range Fold(c.resource+"widgets.example.com", compareSpecs(t, inTwoVersions(from), inTwoVersions(c.to))) {
			ids = append(ids, finding.ID())
			found = found || finding.ID() == id
		}
		if found != c.wantSame {
			t.Errorf("%s: got %v, want %s among them: %t", reason, ids, id, c.wantSame)
		}
	}
}

func TestOnlyAddsNeedsTheConversion(t *testing.T) {
	const (
		webhook = "conversion: {strategy: Webhook}\n"
		v1      = "{name: v1, served: true, storage: true, schema: " + objectWithA + "}"
		v2      = ", {name: v2, served: true, schema: " + objectWithA + "}"
		olderV2 = ", {name: v2, served: true, schema: " + emptyObject + "}"
		v3      = ", {name: v3, served: true, schema: " + objectWithA + "}"
	)
	versions := func(list string) string { return "versions: [" + list + "]" }

	for reason, c := range map[string]struct {
		published, own string
		want           bool
	}{
		"a new version that needs no webhook":    {published: versions(v1 + v2), own: versions(v1), want: true},
		"a new field, and both have the webhook": {published: webhook + versions(v1+v2), own: webhook + versions(v1+olderV2), want: true},
		"the program has no webhook":             {published: webhook + versions(v1+v2), own: versions(v1)},
		"it has the versions, but no webhook":    {published: webhook + versions(v1+v2), own: versions(v1 + v2)},
		"its webhook lacks a version":            {published: webhook + versions(v1+v2+v3), own: webhook + versions(v1+v2)},
	} {
		breaks := compareSpecs(t, c.published, c.own)
		got, err := OnlyAdds(parse[*schemaSpec](t, c.published), parse[*schemaSpec](t, c.own), breaks)
		if got != c.want || len(breaks) == 0 || err != nil {
			t.Errorf("%s: got %t with %d breaks, %v, want %t", reason, got, len(breaks), err, c.want)
		}
	}
}
