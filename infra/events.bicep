// Tells BlobCreated of new data. The filter leaves out the job's own writes, which would be an event per report.

param name string
param location string
param accountName string
param existingTopicName string

@description('As in an event\'s subject: CONTAINER/blobs/PATH.')
param sourceFolder string

param functionId string

var topicName = empty(existingTopicName) ? accountName : existingTopicName

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' existing = {
  name: accountName
}

resource newTopic 'Microsoft.EventGrid/systemTopics@2022-06-15' = if (empty(existingTopicName)) {
  name: topicName
  location: location
  properties: {
    source: account.id
    topicType: 'Microsoft.Storage.StorageAccounts'
  }
}

resource subscription 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = {
  #disable-next-line use-parent-property // The topic may be one that this file does not declare.
  name: '${topicName}/${name}'
  properties: {
    destination: {
      endpointType: 'AzureFunction'
      properties: { resourceId: functionId, maxEventsPerBatch: 1 }
    }
    filter: {
      // With no final slash, so that renaming the folder itself into place counts.
      subjectBeginsWith: '/blobServices/default/containers/${sourceFolder}'
      includedEventTypes: [
        'Microsoft.Storage.BlobCreated'
        'Microsoft.Storage.BlobRenamed'
        'Microsoft.Storage.DirectoryRenamed'
      ]
      advancedFilters: [{ key: 'subject', operatorType: 'StringNotContains', values: ['/_temporary/'] }]
    }
    // The timer finds whatever an event would have, within five minutes.
    retryPolicy: { maxDeliveryAttempts: 3, eventTimeToLiveInMinutes: 10 }
  }
  dependsOn: [newTopic]
}
