package offering

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/fleet"
	"github.com/bindery-kcp/bindery/runtime"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func TestAPlacementSelectsByTheObjectAndTheTenant(t *testing.T) {
	for name, tc := range map[string]struct{ selector, region, want string }{
		"a field":            {`matchLabels: {region: "${object.spec.region}", tier: gold}`, "eu", "region=eu,tier=gold"},
		"the tenant":         {`matchExpressions: [{key: owner, operator: In, values: ["${tenant.cluster}", all]}]`, "", "owner in (abc,all)"},
		"an optional field":  {`matchLabels: {zone: "${object.spec.?zone}"}`, "", ""},
		"a missing field":    {`matchLabels: {zone: "${object.spec.zone}"}`, "", "missing or not valid"},
		"text stays a value": {`matchLabels: {region: "${object.spec.region}"}`, "eu,tier!=x", "missing or not valid"},
	} {
		placement, err := CompilePlacement(decode[fleet.Placement](t, "selector: {"+tc.selector+"}"), "object", nil)
		if err != nil {
			t.Fatal(err)
		}
		selector, err := placement.Select(t.Context(), runtime.Request[*unstructured.Unstructured]{
			Object: &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"region": tc.region}}},
			Tenant: runtime.Tenant{Cluster: "abc"},
		})
		if isExpectedErr := err != nil && strings.Contains(err.Error(), tc.want) && tc.want != ""; !isExpectedErr && fmt.Sprint(selector) != tc.want {
			t.Errorf("%s: got %v, %v", name, selector, err)
		}
	}
}

func TestTheFirstExceptionToALimitCounts(t *testing.T) {
	limitOf, err := CompileLimits(decode[fleet.Limits](t, `
exceptions:
- {workspaces: [abc], instancesPerTenant: 0}
- {workspaces: ["root:acme:**"], instancesPerTenant: 9}`))
	if err != nil {
		t.Fatal(err)
	}
	for tenant, want := range map[runtime.Tenant]int{
		{Cluster: "abc", Path: logicalcluster.NewPath("root:acme:a")}: 0,
		{Cluster: "def", Path: logicalcluster.NewPath("root:acme:b")}: 9,
		{Cluster: "ghi", Path: logicalcluster.NewPath("root:other")}:  noLimit,
	} {
		if got := limitOf(tenant); got != want {
			t.Errorf("%v: got %d, want %d", tenant, got, want)
		}
	}
}
