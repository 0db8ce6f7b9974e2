package runtime

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Serve adds an export. It need not exist yet, and serving it twice changes nothing.
func (m *Manager) Serve(export string) error {
	if err := checkExport(export); err != nil {
		return err
	}
	if m.stopping() {
		return errStopped
	}
	m.exports.Serve(export)
	return nil
}

// Withdraw stops serving an export until the next Serve, even if a selector
// matches it. It returns once the export's tenants are released. It deletes
// nothing, and controllers of the export stay registered.
func (m *Manager) Withdraw(export string) error {
	if err := checkExport(export); err != nil {
		return err
	}
	m.exports.Withdraw(export)
	return nil
}

// ServeMatching serves each APIExport for as long as its labels match.
func (m *Manager) ServeMatching(selector labels.Selector) error {
	if err := checkSelector(selector); err != nil {
		return err
	}
	if m.stopping() {
		return errStopped
	}
	m.exports.ServeMatching(selector.String())
	return nil
}

// WithdrawMatching undoes ServeMatching with an equal selector. Exports that
// are also named, or match another selector, stay.
func (m *Manager) WithdrawMatching(selector labels.Selector) error {
	if err := checkSelector(selector); err != nil {
		return err
	}
	m.exports.WithdrawMatching(selector.String())
	return nil
}

func checkExport(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot name an export; give the name of the APIExport, without its workspace", name)
	}
	return nil
}

func checkSelector(selector labels.Selector) error {
	if selector == nil {
		return errors.New("the selector is nil; labels.Everything() matches all exports")
	}
	// As text, labels.Nothing() is the same as labels.Everything().
	if _, selectable := selector.Requirements(); !selectable {
		return errors.New("the selector can match no export")
	}
	return nil
}
