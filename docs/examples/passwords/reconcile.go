package passwords

import (
	"context"
	"crypto/rand"
	"crypto/sha3"
	"encoding/base32"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// rotatedAtAnnotation holds the time at which the Secret's value was generated.
	rotatedAtAnnotation = "passwords.example.com/rotated-at"
	// seedLength is the length of the result of rand.Text.
	seedLength = 26
)

func reconcilePassword(ctx context.Context, req runtime.Request[*v1alpha1.Password]) (reconcile.Result, error) {
	password := req.Object

	// req.Client reaches only the workspace of the tenant that owns this Password.
	var stored corev1.Secret
	err := req.Client.Get(ctx, client.ObjectKeyFromObject(password), &stored)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}

	// Apply creates or updates the Secret, and makes the Password its owner.
	secret, rotatedAt := desiredSecret(password, &stored, time.Now())
	if err := req.Apply(ctx, secret); err != nil {
		return reconcile.Result{}, err
	}
	if secret.ResourceVersion != stored.ResourceVersion {
		logr.FromContextOrDiscard(ctx).Info("Wrote the Secret")
	}

	// Bindery writes the status, with a Ready condition, after this function returns.
	password.Status.SecretName = secret.Name
	password.Status.RotatedAt = &metav1.Time{Time: rotatedAt}

	if password.Spec.RotationPeriod == nil {
		return reconcile.Result{}, nil
	}
	nextRotation := rotatedAt.Add(password.Spec.RotationPeriod.Duration)
	// A RequeueAfter that is not positive would mean no requeue.
	return reconcile.Result{RequeueAfter: max(time.Millisecond, time.Until(nextRotation))}, nil
}

// desiredSecret returns the Secret for a Password, and the time at which its value was generated.
//
// The value is derived from a random seed that is stored in the same Secret. So the provider can restore a
// value that somebody has changed, and needs no storage of its own.
func desiredSecret(password *v1alpha1.Password, stored *corev1.Secret, now time.Time) (*corev1.Secret, time.Time) {
	spec := password.Spec
	seed := stored.Data["seed"]
	rotatedAt, err := time.Parse(time.RFC3339Nano, stored.Annotations[rotatedAtAnnotation])

	hasSeed := err == nil && len(seed) >= seedLength
	isDue := spec.RotationPeriod != nil && now.Sub(rotatedAt) >= spec.RotationPeriod.Duration
	if !hasSeed || isDue {
		seed = []byte(rand.Text())
		rotatedAt = now.UTC()
	}

	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:        password.Name,
			Annotations: map[string]string{rotatedAtAnnotation: rotatedAt.Format(time.RFC3339Nano)},
		},
		Data: map[string][]byte{
			"seed":     seed,
			"password": derivePassword(seed, int(spec.Length)),
		},
	}
	return secret, rotatedAt
}

// derivePassword returns length letters and digits that depend only on its arguments.
func derivePassword(seed []byte, length int) []byte {
	hash := sha3.SumSHAKE256(fmt.Appendf(nil, "%d %s", length, seed), length)
	return base32.StdEncoding.AppendEncode(nil, hash)[:length]
}
