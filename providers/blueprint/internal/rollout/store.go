package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// The labels, the names and the keys of these ConfigMaps are stored, and must never change.
const (
	typeLabel = "bindery.dev/record"
	// namespaceLabel is on each Record. It has a hash of the Blueprint, the tenant and the instance's namespace.
	namespaceLabel = "blueprints.bindery.dev/namespace"

	recordType  = "rollout"
	configType  = "config"
	barrierType = "barrier"

	recordKey  = "record.json"
	barrierKey = "token"
)

// A Store names the ConfigMaps of one Blueprint's rollouts: the Records, and a copy of each state of the config in use.
type Store struct {
	Blueprint string
	// Namespace is the manager's.
	Namespace string
}

// IndexRecords adds the index that Store.NewestInNamespace needs.
func IndexRecords(m *runtime.Manager) error {
	return m.IndexField(&corev1.ConfigMap{}, namespaceLabel, func(obj client.Object) []string {
		if hash := obj.GetLabels()[namespaceLabel]; hash != "" {
			return []string{hash}
		}
		return nil
	})
}

func (s Store) hashOf(parts ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", s.Blueprint, parts))
	return fmt.Sprintf("%x", digest[:16])
}

func (s Store) newConfigMap(ofType, id string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Namespace,
		Name:      "bindery-" + ofType + "-" + s.hashOf(id),
		Labels:    map[string]string{typeLabel: ofType, v1alpha1.BlueprintLabel: s.Blueprint},
	}}
}

func (s Store) has(obj client.Object, ofType string) bool {
	if obj == nil || obj.GetNamespace() != s.Namespace {
		return false
	}
	return obj.GetLabels()[typeLabel] == ofType && obj.GetLabels()[v1alpha1.BlueprintLabel] == s.Blueprint
}

// Decode returns the Record in a ConfigMap. It returns false for any other object, and for nil.
func (s Store) Decode(obj client.Object) (Record, bool) {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok || !s.has(obj, recordType) {
		return Record{}, false
	}
	record := Record{resourceVersion: configMap.ResourceVersion}
	err := json.Unmarshal([]byte(configMap.Data[recordKey]), &record)
	return record, err == nil
}

// Get returns an instance's Record. Without one, it returns the zero value, whose Rollout is older than any.
func (s Store) Get(ctx context.Context, c client.Reader, uid types.UID) (Record, error) {
	configMap := s.newConfigMap(recordType, string(uid))
	if err := c.Get(ctx, client.ObjectKeyFromObject(configMap), configMap); err != nil {
		return Record{}, client.IgnoreNotFound(err)
	}
	if record, ok := s.Decode(configMap); ok {
		return record, nil
	}
	return Record{resourceVersion: configMap.ResourceVersion}, nil
}

// Put stores a Record, provided that the stored one is still the one that it was made from, and returns it as it is stored.
func (s Store) Put(ctx context.Context, c client.Client, record Record) (Record, error) {
	text, _ := json.Marshal(record) // Strings, numbers and times of this millennium always encode.
	configMap := s.newConfigMap(recordType, string(record.UID))
	configMap.Labels[namespaceLabel] = s.hashOf(record.Cluster, record.Namespace)
	configMap.Data = map[string]string{recordKey: string(text)}
	configMap.ResourceVersion = record.resourceVersion

	var err error
	if record.resourceVersion == "" {
		err = c.Create(ctx, configMap)
	} else {
		err = c.Update(ctx, configMap)
	}
	record.resourceVersion = configMap.ResourceVersion
	return record, err
}

// IgnoreLostRace returns nil for an error of Put that means that the Record has changed. The change has an event of its own.
func IgnoreLostRace(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

var noLongerNeeded = runtime.Evidence{Reason: "RolloutRecordOutdated", Message: "it is only a record of a rollout, which no instance needs"}

// Delete deletes an instance's Record.
func (s Store) Delete(ctx context.Context, c client.Client, uid types.UID) error {
	configMap := s.newConfigMap(recordType, string(uid))
	if err := c.Get(ctx, client.ObjectKeyFromObject(configMap), configMap); err != nil {
		return client.IgnoreNotFound(err)
	}
	return runtime.Delete(ctx, c, configMap, noLongerNeeded)
}

// DeleteAll deletes all ConfigMaps of the Store.
func (s Store) DeleteAll(ctx context.Context, c client.Client, live client.Reader) error {
	var all corev1.ConfigMapList
	err := live.List(ctx, &all, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.BlueprintLabel: s.Blueprint})
	errs := []error{err}
	for _, configMap := range all.Items {
		if s.has(&configMap, recordType) || s.has(&configMap, configType) || s.has(&configMap, barrierType) {
			errs = append(errs, runtime.Delete(ctx, c, &configMap, noLongerNeeded))
		}
	}
	return errors.Join(errs...)
}

// NewestInNamespace returns the release that was assigned last to any instance in the namespace of the given one.
func (s Store) NewestInNamespace(ctx context.Context, cached client.Reader, own Record) (v1alpha1.Release, error) {
	var all corev1.ConfigMapList
	err := cached.List(ctx, &all, client.MatchingFields{namespaceLabel: s.hashOf(own.Cluster, own.Namespace)})
	newest := own
	for _, configMap := range all.Items {
		other, ok := s.Decode(&configMap)
		isSameRollout := other.Rollout == newest.Rollout
		if ok && (other.Rollout > newest.Rollout || (isSameRollout && other.Since.After(newest.Since))) {
			newest = other
		}
	}
	return newest.Release, err
}

// PutBarrier writes a token. A watch that has delivered that has also delivered all earlier changes of Records.
func (s Store) PutBarrier(ctx context.Context, c client.Client, token string) error {
	configMap := s.newConfigMap(barrierType, "")
	configMap.Data = map[string]string{barrierKey: token}
	err := c.Update(ctx, configMap)
	if apierrors.IsNotFound(err) {
		return c.Create(ctx, configMap)
	}
	return err
}

// BarrierIn returns the token in a ConfigMap from PutBarrier, and "" for any other object.
func (s Store) BarrierIn(obj client.Object) string {
	if configMap, ok := obj.(*corev1.ConfigMap); ok && s.has(obj, barrierType) {
		return configMap.Data[barrierKey]
	}
	return ""
}
