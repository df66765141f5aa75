SwaggerUIBundle({
  url: `${document.documentElement.dataset.root}/openapi.json`,
  dom_id: "#swagger",
  validatorUrl: null, // the default is another host
  syntaxHighlight: false, // it freezes the tab on a large reply
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
});
