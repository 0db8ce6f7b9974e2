package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// ConfigKey returns the key of the ConfigMap that a spec.config names.
func (s Store) ConfigKey(config *v1alpha1.ConfigMapReference) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(config.Namespace, s.Namespace), Name: config.Name}
}

// CurrentRelease returns the release that a version has with its config as that is now, and the data of that config.
func (s Store) CurrentRelease(ctx context.Context, c client.Reader, spec v1alpha1.BlueprintSpec) (v1alpha1.Release, map[string]string, error) {
	release := v1alpha1.Release{Version: spec.Version}
	if spec.Config == nil {
		return release, nil, nil
	}
	var config corev1.ConfigMap
	if err := c.Get(ctx, s.ConfigKey(spec.Config), &config); err != nil {
		return release, nil, fmt.Errorf("reading the ConfigMap of spec.config: %w", err)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", config.Data)) // fmt sorts the keys.
	release.Config = fmt.Sprintf("%x", digest[:6])
	return release, config.Data, nil
}

// SaveCurrentRelease is CurrentRelease, and stores a copy of the config for the instances that get that release.
func (s Store) SaveCurrentRelease(ctx context.Context, c client.Client, spec v1alpha1.BlueprintSpec) (v1alpha1.Release, error) {
	release, data, err := s.CurrentRelease(ctx, c, spec)
	if err != nil || release.Config == "" {
		return release, err
	}
	if _, err := s.Config(ctx, c, release); err == nil {
		return release, nil
	}
	configMap := s.newConfigMap(configType, release.Config)
	configMap.Data = data
	return release, client.IgnoreAlreadyExists(c.Create(ctx, configMap))
}

// Config returns the data that SaveCurrentRelease has stored for a release.
func (s Store) Config(ctx context.Context, c client.Reader, release v1alpha1.Release) (map[string]string, error) {
	configMap := s.newConfigMap(configType, release.Config)
	err := c.Get(ctx, client.ObjectKeyFromObject(configMap), configMap)
	return configMap.Data, err
}

// DeleteOtherConfigs deletes the copies of the config, except those that the given releases have.
func (s Store) DeleteOtherConfigs(ctx context.Context, c client.Client, inUse sets.Set[v1alpha1.Release]) error {
	names := sets.New[string]()
	for release := range inUse {
		names.Insert(s.newConfigMap(configType, release.Config).Name)
	}
	var all corev1.ConfigMapList
	errs := []error{c.List(ctx, &all, client.InNamespace(s.Namespace), client.MatchingLabels(s.newConfigMap(configType, "").Labels))}
	for _, configMap := range all.Items {
		if !names.Has(configMap.Name) {
			errs = append(errs, runtime.Delete(ctx, c, &configMap, noLongerNeeded))
		}
	}
	return errors.Join(errs...)
}
