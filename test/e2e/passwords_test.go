package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
)

// awaitPassword waits until a Password is ready, and returns its value.
func (u *user) awaitPassword(name string, length int) string {
	u.t.Helper()
	password, secret := &v1alpha1.Password{ObjectMeta: inDefault(name)}, &corev1.Secret{ObjectMeta: inDefault(name)}
	u.await(password, func() error {
		return errors.Join(same(meta.IsStatusConditionTrue(password.Status.Conditions, "Ready"), true), same(password.Status.SecretName, name))
	})
	u.await(secret, func() error { return same(len(secret.Data["password"]), length) })
	return string(secret.Data["password"])
}

func TestPasswords(t *testing.T) {
	p := passwords.Provider()
	export := newProvider(t).Publish(t, p.Exports[0])
	r := newRig(t, export.Credentials(t), func(c *runtime.Config) { c.AddToScheme = p.AddToScheme })
	must(t, p.Setup(t.Context(), r.Manager))
	kcptest.Run(t, r.Manager)

	var tenants []*user
	values := map[string]bool{}
	for _, length := range []int{8, 32, 256} {
		u := userOf(t, export.Tenant(t), v1alpha1.AddToScheme)
		u.create(&v1alpha1.Password{ObjectMeta: inDefault("db"), Spec: v1alpha1.PasswordSpec{Length: int32(length)}})
		values[u.awaitPassword("db", length)[:8]] = true
		tenants = append(tenants, u)
	}
	must(t, same(len(values), 3))
	u, secret := tenants[1], &corev1.Secret{ObjectMeta: inDefault("db")}
	value := u.awaitPassword("db", 32)

	t.Log("a changed Secret is repaired, and a deleted one replaced")
	u.merge(secret, `{"stringData":{"password":"guess"}}`)
	must(t, same(u.awaitPassword("db", 32), value))
	u.remove(secret)
	if u.awaitPassword("db", 32) == value {
		t.Error("the value outlived its Secret")
	}

	t.Log("it is rotated, and never early")
	const period = 2 * time.Second
	rotating := &v1alpha1.Password{ObjectMeta: inDefault("rotating"), Spec: v1alpha1.PasswordSpec{RotationPeriod: &metav1.Duration{Duration: period}}}
	began := time.Now()
	u.create(rotating)
	first := u.awaitPassword("rotating", 32)
	kcptest.Eventually(t, func() error { return same(u.awaitPassword("rotating", 32) == first, false) })
	must(t, same(time.Since(began) >= period, true))

	t.Log("it goes with its Password")
	u.remove(rotating)
	u.awaitGone(&corev1.Secret{ObjectMeta: inDefault("rotating")})

	t.Log("a tenant's own Secret is left alone")
	own, clash := &corev1.Secret{ObjectMeta: inDefault("own"), Data: map[string][]byte{"password": []byte("mine")}}, &v1alpha1.Password{ObjectMeta: inDefault("own")}
	u.create(own)
	u.create(clash)
	u.await(clash, func() error { return contains(fmt.Sprint(clash.Status.Conditions), "False", "NameTaken") })
	must(t, errors.Join(u.refresh(own), same(string(own.Data["password"]), "mine")))
	must(t, same(len(r.logs.containing(value)), 0))
}
