/** Fills the picker. The model that was picked in this tab stays picked, if it is still offered. */
export function showModels(select, { providers, default: defaultId }, memory) {
  const groups = providers.map(({ label, models }) => {
    const group = Object.assign(document.createElement("optgroup"), { label });
    for (const model of models) {
      const option = new Option(model.label, model.id, false, model.id === defaultId);
      group.append(Object.assign(option, { disabled: !model.available }));
    }
    return group;
  });
  select.replaceChildren(...groups);
  const picked = memory.get("model");
  if ([...select.options].some(({ value, disabled }) => value === picked && !disabled)) select.value = picked;
  select.hidden = select.options.length < 2;
  select.onchange = () => memory.set("model", select.value);
}
