// The three containers, and the least that the job needs on each.

param accountName string
param principalId string
param sourceContainer string
param workContainer string
param destinationContainer string
param createDestination bool
param publicAccess bool

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' existing = {
  name: accountName

  resource blobs 'blobServices' existing = {
    name: 'default'

    resource work 'containers' = {
      name: workContainer
      properties: { publicAccess: 'None' }
    }

    resource newDestination 'containers' = if (createDestination) {
      name: destinationContainer
      properties: { publicAccess: publicAccess ? 'Blob' : 'None' }
    }
  }
}

var blobDataReader = '2a2b9908-6ea1-4ae2-8e65-a410df84e7d1'
var blobDataContributor = 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
var grants = [
  { container: sourceContainer, role: blobDataReader }
  { container: workContainer, role: blobDataContributor }
  { container: destinationContainer, role: blobDataContributor }
]

resource containers 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-05-01' existing = [
  for grant in grants: {
    parent: account::blobs
    name: grant.container
  }
]

resource access 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for (grant, index) in grants: {
    name: guid(containers[index].id, principalId, grant.role)
    scope: containers[index]
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', grant.role)
      principalId: principalId
      principalType: 'ServicePrincipal'
    }
    dependsOn: [account::blobs::work, account::blobs::newDestination]
  }
]

output blobEndpoint string = account.properties.primaryEndpoints.blob
