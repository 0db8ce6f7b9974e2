package runtime

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
)

// Serve starts serving an APIExport of the provider workspace. The export need not exist yet. Serving it
// a second time has no effect.
func (m *Manager) Serve(export string) error {
	if err := validateExportName(export); err != nil {
		return err
	}
	if m.isStopping() {
		return errStopped
	}
	m.exports.Serve(export)
	return nil
}

// Withdraw stops serving an export until the next call of Serve, even if a selector matches it. It returns
// once the export's tenants are no longer served. It deletes nothing, and the export's controllers stay registered.
func (m *Manager) Withdraw(export string) error {
	if err := validateExportName(export); err != nil {
		return err
	}
	m.exports.Withdraw(export)
	return nil
}

// ServeMatching serves each APIExport for as long as its labels match the selector.
func (m *Manager) ServeMatching(selector labels.Selector) error {
	if err := validateSelector(selector); err != nil {
		return err
	}
	if m.isStopping() {
		return errStopped
	}
	m.exports.ServeMatching(selector.String())
	return nil
}

// WithdrawMatching undoes a call of ServeMatching with an equal selector. An export is still served if it was
// passed to Serve, or if it matches another selector.
func (m *Manager) WithdrawMatching(selector labels.Selector) error {
	if err := validateSelector(selector); err != nil {
		return err
	}
	m.exports.WithdrawMatching(selector.String())
	return nil
}

func validateExportName(name string) error {
	if !isDNSSubdomain(name) {
		return fmt.Errorf("%q cannot name an export; give the name of the APIExport, without its workspace", name)
	}
	return nil
}

func validateSelector(selector labels.Selector) error {
	if selector == nil {
		return errors.New("the selector is nil; labels.Everything() matches all exports")
	}
	// Selectors are sent as text, and labels.Nothing() has the same text as labels.Everything().
	if _, selectable := selector.Requirements(); !selectable {
		return errors.New("the selector can match no export")
	}
	return nil
}
