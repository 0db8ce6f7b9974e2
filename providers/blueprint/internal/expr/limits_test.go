package expr

import (
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

func TestQuadraticCallsAreRefusedBeforeTheyRun(t *testing.T) {
	for n, want := range map[int]bool{1000: false, 1001: true} {
		list := types.NewStringList(types.DefaultTypeAdapter, make([]string, n))
		if overLimit["distinct"]([]ref.Val{list}) != want || overLimit["sets.contains"]([]ref.Val{list, list}) != want {
			t.Errorf("%d items: want %t", n, want)
		}
	}
}
