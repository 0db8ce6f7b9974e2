package passwords

import (
	"context"
	"crypto/rand"
	"crypto/sha3"
	"encoding/base32"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

const rotatedAtKey = "passwords.example.com/rotated-at"

var errNotOurs = errors.New("a Secret of this name exists and was not made for this Password; delete or rename one of them")

func reconcilePassword(ctx context.Context, req runtime.Request[*v1alpha1.Password]) (reconcile.Result, error) {
	password := req.Object
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: password.Namespace, Name: password.Name}}
	var rotatedAt time.Time
	done, err := controllerutil.CreateOrUpdate(ctx, req.Client, secret, func() error {
		if secret.ResourceVersion != "" && !metav1.IsControlledBy(secret, password) {
			return errNotOurs
		}
		rotatedAt = fill(secret, password.Spec, time.Now())
		return controllerutil.SetControllerReference(password, secret, req.Client.Scheme(), controllerutil.WithBlockOwnerDeletion(false))
	})
	if errors.Is(err, errNotOurs) {
		meta.SetStatusCondition(&password.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "NameTaken", Message: err.Error()})
		return reconcile.Result{RequeueAfter: 10 * time.Second}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if done != controllerutil.OperationResultNone {
		logr.FromContextOrDiscard(ctx).Info("Secret " + string(done))
	}
	password.Status.SecretName, password.Status.RotatedAt = secret.Name, &metav1.Time{Time: rotatedAt}
	if password.Spec.RotationPeriod == nil {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Millisecond, time.Until(rotatedAt.Add(password.Spec.RotationPeriod.Duration)))}, nil
}

// fill gives the Secret its value, and returns when that was made. The value is
// derived from a seed beside it, so a changed one can be put back although the
// provider stores nothing itself.
func fill(secret *corev1.Secret, spec v1alpha1.PasswordSpec, now time.Time) time.Time {
	seed := secret.Data["seed"]
	rotatedAt, err := time.Parse(time.RFC3339Nano, secret.Annotations[rotatedAtKey])
	due := spec.RotationPeriod != nil && now.Sub(rotatedAt) >= spec.RotationPeriod.Duration
	if len(seed) < 26 || err != nil || due {
		seed, rotatedAt = []byte(rand.Text()), now.UTC()
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, rotatedAtKey, rotatedAt.Format(time.RFC3339Nano))
	noise := sha3.SumSHAKE256(fmt.Appendf(nil, "%d %s", spec.Length, seed), int(spec.Length))
	secret.Data = map[string][]byte{"seed": seed, "password": base32.StdEncoding.AppendEncode(nil, noise)[:spec.Length]}
	return rotatedAt
}
