# The sample stock. Bindery follows this file as you edit it.
instances:
- {id: m-1, offering: small}
- {id: m-2, offering: small}
- {id: m-3, offering: small}
- {id: m-4, offering: small}
- {id: m-5, offering: small}
- {id: m-6, offering: small, draining: true}
- {id: g-1, offering: gpu}
