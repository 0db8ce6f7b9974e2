package cli

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A byteSize is the value of a flag that takes a number of bytes, written as a Kubernetes quantity.
type byteSize struct{ resource.QuantityValue }

// Set implements pflag.Value. It refuses "64m", which as a quantity is a fraction of one byte.
func (b *byteSize) Set(text string) error {
	err := b.QuantityValue.Set(text)
	if isFraction := strings.ContainsAny(text, "mun"); err != nil || isFraction {
		return errors.New("use a size such as 64Mi or 1Gi")
	}
	return nil
}
