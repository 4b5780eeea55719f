# Health checks for Argo CD, as a patch for its argocd-cm ConfigMap.
data:
  resource.customizations.health.Namespace: |
    local labels = obj.metadata.labels or {}
    local phase = labels["nsonboard.dev/phase"]
    local enabled = labels["nsonboard.dev/enabled"]
    if phase == nil and enabled ~= "true" and enabled ~= "True" and enabled ~= "TRUE" then
      return {status = "Healthy"}
    end
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      if condition.type == "Onboarded" then
        if phase == "Failed" then
          return {status = "Degraded", message = condition.message}
        elseif phase == "Active" and condition.status == "True" then
          return {status = "Healthy", message = condition.message}
        end
        return {status = "Progressing", message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for nsonboard"}
  resource.customizations.health.nsonboard.dev_Component: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    -- Never Suspended, which would leave a sync waiting.
    if conditions.Ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for nsonboard"}
    elseif conditions.Stalled ~= nil then
      return {status = "Degraded", message = conditions.Stalled.message}
    elseif conditions.Reconciling ~= nil and not obj.spec.suspend then
      return {status = "Progressing", message = conditions.Reconciling.message}
    end
    return {status = "Healthy", message = conditions.Ready.message}
