package release

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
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

// ExemptFinalizers makes Bindery's admission webhooks for the targets' resources skip updates that change only
// finalizers. It returns the names of those webhooks. All other writes still need the webhook.
func ExemptFinalizers(ctx context.Context, provider client.Client, targets []Target) ([]string, error) {
	e := exempter{provider: provider, resources: sets.New[schema.GroupResource](), names: sets.New[string]()}
	for _, target := range targets {
		e.resources.Insert(target.Resource.GroupResource())
	}

	var mutating registrationv1.MutatingWebhookConfigurationList
	var validating registrationv1.ValidatingWebhookConfigurationList
	for _, list := range []client.ObjectList{&mutating, &validating} {
		if err := provider.List(ctx, list, client.HasLabels{webhookLabel}); err != nil {
			return nil, err
		}
	}

	for _, config := range mutating.Items {
		for i := range config.Webhooks {
			hook := &config.Webhooks[i]
			if err := e.exempt(ctx, &config, hook.Rules, &hook.MatchConditions); err != nil {
				return nil, err
			}
		}
	}
	for _, config := range validating.Items {
		for i := range config.Webhooks {
			hook := &config.Webhooks[i]
			if err := e.exempt(ctx, &config, hook.Rules, &hook.MatchConditions); err != nil {
				return nil, err
			}
		}
	}
	return sets.List(e.names), nil
}

type exempter struct {
	provider  client.Client
	resources sets.Set[schema.GroupResource]
	// names are those of the webhooks that have the exemption.
	names sets.Set[string]
}

// exempt adds the exemption to the conditions of one webhook in config, if its rules cover one of the resources.
func (e exempter) exempt(
	ctx context.Context, config client.Object, rules []registrationv1.RuleWithOperations, conditions *[]registrationv1.MatchCondition,
) error {
	if !slices.ContainsFunc(rules, e.covers) {
		return nil
	}
	e.names.Insert(config.GetLabels()[webhookLabel])
	if slices.ContainsFunc(*conditions, func(c registrationv1.MatchCondition) bool { return c.Name == exemption.Name }) {
		return nil
	}
	*conditions = append(*conditions, exemption)
	if err := e.provider.Update(ctx, config); err != nil {
		return fmt.Errorf("the webhook configuration %q: %w", config.GetName(), err)
	}
	return nil
}

func (e exempter) covers(rule registrationv1.RuleWithOperations) bool {
	for resource := range e.resources {
		if slices.Contains(rule.APIGroups, resource.Group) && slices.Contains(rule.Resources, resource.Resource) {
			return true
		}
	}
	return false
}

// RetryAfterExemption calls Remove again for each target that an admission webhook has blocked, and updates its
// error in errs. It keeps trying for a while, because kcp takes a moment to apply the exemption.
func RetryAfterExemption(ctx context.Context, targets []Target, errs []error) {
	deadline := time.Now().Add(exemptionTimeout)
	for {
		forEach(ctx, len(targets), func(i int) {
			if NeedsAdmission(errs[i]) {
				errs[i] = targets[i].Remove(ctx)
			}
		})
		if !slices.ContainsFunc(errs, NeedsAdmission) || time.Now().After(deadline) {
			return
		}
		if kcpclient.Sleep(ctx, time.Second) != nil {
			return
		}
	}
}
