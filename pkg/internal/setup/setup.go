// Package setup turns providers into a manager. The commands and package kcptest share it, so that a provider is
// tested as it is served.
package setup

import (
	"context"
	"fmt"
	"slices"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// NewManager returns a manager with the providers' types, cache rules and changes to config.
func NewManager(config runtime.Config, providers []provider.Provider) (*runtime.Manager, error) {
	for _, p := range providers {
		config.AddToScheme = slices.Concat(config.AddToScheme, p.AddToScheme)
		config.Cache = slices.Concat(config.Cache, p.Cache)
	}
	for _, p := range providers {
		if p.Configure == nil {
			continue
		}
		if err := p.Configure(&config); err != nil {
			return nil, fmt.Errorf("provider %q: %w", p.Name, err)
		}
	}
	return runtime.NewManager(config)
}

// Providers has a manager serve the providers' exports, and calls their Setup functions.
func Providers(ctx context.Context, m *runtime.Manager, providers []provider.Provider) error {
	for _, p := range providers {
		for _, export := range p.Exports {
			if err := m.Serve(export.Name); err != nil {
				return err
			}
		}
	}
	for _, p := range providers {
		if p.Setup == nil {
			continue
		}
		if err := p.Setup(ctx, m); err != nil {
			return fmt.Errorf("provider %q: %w", p.Name, err)
		}
	}
	return nil
}
