package release

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// webhookLabel marks the webhook configurations that the runtime has published.
const webhookLabel = "bindery.dev/webhook"

// exemptionTimeout bounds the wait for kcp to apply a changed webhook configuration.
const exemptionTimeout = 15 * time.Second

// exemption keeps kcp from calling a webhook for an update that changes only finalizers. A webhook that runs
// allows such an update anyway, so the condition weakens nothing and can stay.
var exemption = registrationv1.MatchCondition{
	Name: "bindery.dev/changes-more-than-finalizers",
	Expression: `request.operation != 'UPDATE' || size(object) != size(oldObject) ||
object.exists(key, key != 'metadata' && !(key in oldObject && object[key] == oldObject[key])) ||
['labels', 'annotations', 'ownerReferences'].exists(key, object.metadata[?key] != oldObject.metadata[?key])`,
}

// NeedsAdmission reports whether a write has failed because an admission webhook does not answer. The server
// has no reason code for that.
func NeedsAdmission(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}

// NeedsWebhook reports whether a write has failed for want of a webhook of either kind. The conversion webhook
// counts, because kcp also converts an object in order to show it to an admission webhook for another version.
func NeedsWebhook(err error) bool {
	return NeedsAdmission(err) || NeedsConversion(err)
}

// An admissionWebhook points to the fields that a mutating and a validating webhook have in common.
type admissionWebhook struct {
	config     client.Object
	rules      []registrationv1.RuleWithOperations
	conditions *[]registrationv1.MatchCondition
}

// ExemptFinalizers makes Bindery's admission webhooks for the targets' resources skip updates that change only
// finalizers. It returns the names of the webhooks that it has changed. All other writes still need the webhook.
func ExemptFinalizers(ctx context.Context, provider client.Client, targets []Target) ([]string, error) {
	hooks, err := listWebhooks(ctx, provider)
	if err != nil {
		return nil, err
	}
	resources := sets.New[schema.GroupVersionResource]()
	for _, target := range targets {
		resources.Insert(target.Resource)
	}

	changed := sets.New[string]()
	for _, hook := range hooks {
		before := hook.config.DeepCopyObject()
		for resource := range resources {
			hook.exempt(resource)
		}
		if equality.Semantic.DeepEqual(before, hook.config) {
			continue
		}
		if err := provider.Update(ctx, hook.config); err != nil {
			return nil, fmt.Errorf("the webhook configuration %q: %w", hook.config.GetName(), err)
		}
		changed.Insert(hook.config.GetLabels()[webhookLabel])
	}
	return sets.List(changed), nil
}

// listWebhooks returns the webhooks in the configurations that the runtime has published.
func listWebhooks(ctx context.Context, provider client.Client) ([]admissionWebhook, error) {
	var mutating registrationv1.MutatingWebhookConfigurationList
	var validating registrationv1.ValidatingWebhookConfigurationList
	for _, list := range []client.ObjectList{&mutating, &validating} {
		if err := provider.List(ctx, list, client.HasLabels{webhookLabel}); err != nil {
			return nil, err
		}
	}

	var hooks []admissionWebhook
	for _, config := range mutating.Items {
		for i, hook := range config.Webhooks {
			hooks = append(hooks, admissionWebhook{&config, hook.Rules, &config.Webhooks[i].MatchConditions})
		}
	}
	for _, config := range validating.Items {
		for i, hook := range config.Webhooks {
			hooks = append(hooks, admissionWebhook{&config, hook.Rules, &config.Webhooks[i].MatchConditions})
		}
	}
	return hooks, nil
}

// exempt adds the exemption, if the webhook is for the resource.
func (w admissionWebhook) exempt(resource schema.GroupVersionResource) {
	for i := range w.rules {
		rule := &w.rules[i]
		if !slices.Contains(rule.APIGroups, resource.Group) || !slices.Contains(rule.Resources, resource.Resource) {
			continue
		}
		// Unless the rule names the version of the request, kcp converts the object before it evaluates the
		// condition. The runtime restores its own rule when it starts.
		if !slices.Contains(rule.APIVersions, resource.Version) {
			rule.APIVersions = append(rule.APIVersions, resource.Version)
		}
		isExemption := func(c registrationv1.MatchCondition) bool { return c.Name == exemption.Name }
		if !slices.ContainsFunc(*w.conditions, isExemption) {
			*w.conditions = append(*w.conditions, exemption)
		}
	}
}

// RetryAfterExemption calls Remove again for each target that a webhook has blocked, and updates its error in
// errs. It keeps trying for a while, because kcp takes a moment to apply the exemption.
func RetryAfterExemption(ctx context.Context, targets []Target, errs []error) {
	deadline := time.Now().Add(exemptionTimeout)
	for slices.ContainsFunc(errs, NeedsWebhook) && time.Now().Before(deadline) {
		if kcpclient.Sleep(ctx, time.Second) != nil {
			return
		}
		forEach(ctx, len(targets), func(i int) {
			if NeedsWebhook(errs[i]) {
				errs[i] = targets[i].Remove(ctx)
			}
		})
	}
}
