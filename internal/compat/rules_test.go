package compat

import (
	"fmt"
	"testing"
)

// orderWith returns the schema of an order. fields and lineFields are added to it and to each of its lines.
func orderWith(fields, lineFields, rules string) string {
	return fmt.Sprintf(`{type: object, required: [state], x-kubernetes-validations: [%s], properties: {
		state: {type: string, enum: [open, paid]},
		note: {type: string},
		count: {type: integer},
		labels: {type: object, additionalProperties: {type: string}},
		lines: {type: array, items: {type: object, properties: {sku: {type: string}, %s}}},
		%s}}`, rules, lineFields, fields)
}

// compareRule compares an order with one that has a new rule and some new fields.
func compareRule(t *testing.T, rule string) []Break {
	t.Helper()
	const newFields = "coupon: {type: string}, tier: {type: string, default: basic}"
	return compareField(t, orderWith("", "", ""), orderWith(newFields, "gift: {type: boolean}", fmt.Sprintf("{rule: %q}", rule)))
}

func TestRulesThatNoStoredObjectCanFail(t *testing.T) {
	for _, rule := range []string{
		"self == oldSelf",
		"self.state == oldSelf.state",
		"!has(oldSelf.note) || has(self.note)",
		"has(self.note) == has(oldSelf.note)",
		"!has(oldSelf.count) || self.count >= oldSelf.count",
		"!has(self.coupon) || has(self.note)",
		"!(has(self.coupon) && has(self.note))",
		"has(self.coupon) ? self.coupon.size() > 3 : true",
		"self.state != 'void' || has(self.note)",
		"(self.state == 'void') == has(self.coupon)",
		"self.tier != 'gold' || has(self.note)",
		"!has(self.lines) || self.lines.all(line, !has(line.gift) || has(line.sku))",
		"!has(self.lines) || !self.lines.exists(line, has(line.gift))",
	} {
		if breaks := compareRule(t, rule); len(breaks) > 0 {
			t.Errorf("%s: got %v", rule, breaks)
		}
	}
}

func TestRulesAreEvaluatedOnStoredObjects(t *testing.T) {
	// affected and unaffected are fields of an open order.
	for rule, c := range map[string]struct{ affected, unaffected string }{
		"!has(self.count) || self.count < 5":             {affected: "count: 5", unaffected: "count: 4"},
		"has(self.coupon) || has(self.note)":             {unaffected: "note: a"},
		"!has(self.tier) || has(self.note)":              {unaffected: "note: a"},
		"self.tier != 'basic' || has(self.note)":         {unaffected: "note: a"},
		"self.state != 'open' || has(self.note)":         {unaffected: "note: a"},
		"self.note == oldSelf.note":                      {unaffected: "note: a"},
		"self.note != 'a'":                               {affected: "note: a", unaffected: "note: b"},
		"!has(self.count) || self.count > oldSelf.count": {affected: "count: 1"},
		"!has(self.labels) || !has(self.labels.a)":       {affected: "labels: {a: b}", unaffected: "labels: {}"},
		"self.lines.all(line, !has(line.gift))":          {unaffected: "lines: []"},
		"!has(self.lines) || self.lines.all(a, has(a.sku)) || self.lines.all(a, !has(a.sku))": {
			affected: "lines: [{sku: a}, {}]", unaffected: "lines: [{}]",
		},
	} {
		t.Run(rule, func(t *testing.T) {
			found := compareRule(t, rule)
			if len(found) != 1 || found[0].Unsure {
				t.Fatalf("got %v, want one certain break", found)
			}
			affects := func(fields string) bool { return found[0].Affects(storedObject(t, "f: {state: open, "+fields+"}")) }
			if !affects(c.affected) {
				t.Errorf("it does not affect {%s}", c.affected)
			}
			if affects(c.unaffected) {
				t.Errorf("it affects {%s}", c.unaffected)
			}
		})
	}
}

func TestANewFieldMayBeStoredWhereUnknownOnesWereKept(t *testing.T) {
	const rule = "x-kubernetes-validations: [{rule: '!has(self.a)'}]"
	from := "{type: object, " + preserveUnknown + "}"
	to := "{type: object, " + preserveUnknown + ", properties: {a: {type: string}}, " + rule + "}"
	breaks := compareField(t, from, to)
	if len(breaks) == 0 || breaks[0].Code != codeRule {
		t.Errorf("got %v, want a break for the rule", breaks)
	}
}

func TestARuleThatDoesNotCompileIsUnsure(t *testing.T) {
	breaks := compareField(t, text, `{type: string, x-kubernetes-validations: [{rule: "self.isFromTheFuture()"}]}`)
	if len(breaks) != 1 || !breaks[0].Unsure {
		t.Errorf("got %v, want one unsure break", breaks)
	}
}

func TestAnOptionalOldSelfIsNotTakenForSelf(t *testing.T) {
	const rule = `{rule: "oldSelf.hasValue() && self == 'a'", optionalOldSelf: true}`
	breaks := compareField(t, text, "{type: string, x-kubernetes-validations: ["+rule+"]}")
	if len(breaks) != 1 || breaks[0].Affects(storedObject(t, "f: a")) || !breaks[0].Affects(storedObject(t, "f: b")) {
		t.Errorf("got %v, want one break that affects only b", breaks)
	}
}
