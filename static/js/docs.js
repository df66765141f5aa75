SwaggerUIBundle({
  url: `${document.documentElement.dataset.root}/openapi.json`,
  dom_id: "#swagger",
  validatorUrl: null, // the default is another host
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
});
