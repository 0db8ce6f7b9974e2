package cli

import (
	"encoding/json"
	"testing"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/orphan"
)

func TestOrphanCommands(t *testing.T) {
	held := []orphan.Orphan{
		{ID: "aaa", Export: "widgets", Workspace: "root:a", Kind: "Widget.example.com", Namespace: "default", Name: "w"},
		{ID: "bbb", Export: "widgets", Workspace: "root:b\x1b[2J", Namespace: "default"},
	}
	for commandLine, c := range map[string]struct {
		wantCode   int
		want       []string
		wantWrites int
	}{
		"orphans list":                  {want: []string{"aaa widgets root:a Widget.example.com default/w", `root:b\x1b[2J the tenant's namespace`}},
		"orphans list --export=gadgets": {want: []string{"No orphan matches"}},
		"status":                        {want: []string{"aaa widgets root:a"}},

		"orphans delete":                 {wantCode: exitUsage, want: []string{"either the IDs of orphans or --all"}},
		"orphans delete aaa ccc":         {wantCode: exitFailed, want: []string{"there is no orphan ccc"}},
		"orphans delete --all --dry-run": {want: []string{"aaa", "bbb", "nothing was deleted"}},
		"orphans delete --all --tenant=root:a --timeout=1ms": {
			wantCode: exitFailed, want: []string{"has not been carried out for aaa;"}, wantWrites: 1,
		},
	} {
		t.Run(commandLine, func(t *testing.T) {
			server := serveOnLoopback(t)
			for _, o := range held {
				report, err := json.Marshal(o.ConfigMap("default"))
				checkError(t, err, "")
				server.Put(kcpfake.Provider, kcpfake.Patch(string(report), "{apiVersion: v1, kind: ConfigMap}"))
			}
			run(t, commandLine).check(t, c.wantCode, c.want...)
			if writes := server.Writes(); len(writes) != c.wantWrites {
				t.Errorf("wrote %q", writes)
			}
		})
	}
}

func TestASettingForStatusDeletesNoOrphan(t *testing.T) {
	serveOnLoopback(t)
	config := writeFile(t, "all: true")
	t.Setenv("BINDERY_ALL", "true")
	run(t, "orphans delete --config="+config).check(t, exitUsage, "either the IDs of orphans or --all")
}
