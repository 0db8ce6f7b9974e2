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

const rotatedAtKey = "passwords.example.com/rotated-at"

func reconcilePassword(ctx context.Context, req runtime.Request[*v1alpha1.Password]) (reconcile.Result, error) {
	password := req.Object
	var stored corev1.Secret
	if err := req.Client.Get(ctx, client.ObjectKeyFromObject(password), &stored); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	secret, rotatedAt := desiredSecret(password, &stored, time.Now())
	if err := req.Apply(ctx, secret); err != nil {
		return reconcile.Result{}, err
	}
	if secret.ResourceVersion != stored.ResourceVersion {
		logr.FromContextOrDiscard(ctx).Info("Wrote the Secret")
	}
	password.Status.SecretName, password.Status.RotatedAt = secret.Name, &metav1.Time{Time: rotatedAt}
	if password.Spec.RotationPeriod == nil {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Millisecond, time.Until(rotatedAt.Add(password.Spec.RotationPeriod.Duration)))}, nil
}

// desiredSecret also returns when the value was made. The value is derived from a seed
// beside it, so a changed one can be put back although the provider stores nothing itself.
func desiredSecret(password *v1alpha1.Password, stored *corev1.Secret, now time.Time) (*corev1.Secret, time.Time) {
	spec, seed := password.Spec, stored.Data["seed"]
	rotatedAt, err := time.Parse(time.RFC3339Nano, stored.Annotations[rotatedAtKey])
	due := spec.RotationPeriod != nil && now.Sub(rotatedAt) >= spec.RotationPeriod.Duration
	if len(seed) < 26 || err != nil || due {
		seed, rotatedAt = []byte(rand.Text()), now.UTC()
	}
	noise := sha3.SumSHAKE256(fmt.Appendf(nil, "%d %s", spec.Length, seed), int(spec.Length))
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: password.Name, Annotations: map[string]string{rotatedAtKey: rotatedAt.Format(time.RFC3339Nano)}},
		Data:       map[string][]byte{"seed": seed, "password": base32.StdEncoding.AppendEncode(nil, noise)[:spec.Length]},
	}, rotatedAt
}
