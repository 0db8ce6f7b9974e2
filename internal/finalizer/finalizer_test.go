package finalizer

import "testing"

// These names are stored on tenants' objects.
func TestDefaultNamesNeverChange(t *testing.T) {
	for reason, c := range map[string]struct{ export, controller, want string }{
		"a controller of an export":              {"widgets", "sync", "widgets.finalizers.bindery.dev/sync"},
		"a controller of the provider workspace": {"", "sync", "finalizers.bindery.dev/sync"},
		"a name that is not valid is hashed": {
			"widgets", "a b", "finalizers.bindery.dev/44126f2685815b4c3346d06d9c22341f",
		},
	} {
		if got := Default(c.export, c.controller); got != c.want {
			t.Errorf("%s: got %q, want %q", reason, got, c.want)
		}
	}
}

func TestBelongsTo(t *testing.T) {
	hashed := Default("widgets", "a b")
	for reason, c := range map[string]struct {
		finalizer      string
		onExportedKind bool
		want           bool
	}{
		"its own, on a claimed kind":       {finalizer: Default("widgets", "sync"), want: true},
		"another export's":                 {finalizer: Default("gadgets", "sync"), onExportedKind: true},
		"an export with a longer name":     {finalizer: Default("big.widgets", "sync"), onExportedKind: true},
		"a hashed one, on its own kind":    {finalizer: hashed, onExportedKind: true, want: true},
		"a hashed one, on a claimed kind":  {finalizer: hashed},
		"one that Bindery does not manage": {finalizer: "example.com/keep", onExportedKind: true},
	} {
		if got := BelongsTo("widgets", c.finalizer, c.onExportedKind); got != c.want {
			t.Errorf("%s: got %t, want %t", reason, got, c.want)
		}
	}
}
